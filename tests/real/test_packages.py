"""Real packages as axes, on the smoke cell's extension."""

import pytest

pytestmark = pytest.mark.real


def test_ray_runs_two_workers_and_a_declared_package_is_checked(project):
    matrix = """
        packages: {yaml: {distribution: PyYAML}, six: {check: CHECK}}
        baseline: {python: 3.8, torch: 1.8.1, ray: 2.4.0, yaml: 6.0, six: 1.16.0}
        suites: [{builtin: ray}]
    """
    project.write("matrix.yaml", matrix.replace("CHECK", "python -c 'import six.gone'"))
    (cell,) = project.hvd_ci("build", expect=1)
    assert (cell["cause"], "package:six" in cell["error"]) == ("package-check", True)

    project.write("matrix.yaml", matrix.replace("CHECK", "python -c 'import six'"))
    (cell,) = project.hvd_ci("test")["cells"]
    assert cell["outcomes"] == {"passed": {"builtin.test_ray": ["test_executor[cpu]"]}}
