"""The arguments of `shell`."""

import pytest

SUITE = {"name": "it", "run": "true"}


def test_one_cell_needs_no_selector(project, command_line, capsys):
    project.matrix(SUITE)
    assert command_line(["shell", "--", "sh", "-c", 'exit "$1"', "--", "7"]) == 7
    assert command_line(["shell", "test-*", "false"]) == 1

    project.matrix(SUITE, cells=[{"python": ["3.8", "3.9"]}])
    assert command_line(["shell", "--", "true"]) == 2
    assert "the matrix has 2 cells" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "network"),
    [
        ([], "none"),
        (["--network"], "bridge"),
        (["--network", "host"], "host"),
        (["--suite", "it"], "bridge"),
        (["--suite", "it", "--network", "none"], "none"),
    ],
)
def test_a_network_brings_the_certificates(project, command_line, monkeypatch, arguments, network):
    bundle = project.write("ca.pem")
    monkeypatch.setenv("HVD_CI_CA_BUNDLE", str(bundle))
    launches = []
    monkeypatch.setattr(project.engine, "interact", lambda _, launch: launches.append(launch))
    project.matrix({**SUITE, "network": "bridge"})
    command_line(["shell", *arguments, "--", "true"])

    (launch,) = launches
    assert launch.network == network
    assert (bundle in launch.readable, "SSL_CERT_FILE" in launch.env) == (network != "none",) * 2


def test_several_hosts_cannot_share_the_machines_network(project, command_line, capsys):
    project.matrix({**SUITE, "hosts": 2})
    assert command_line(["shell", "--suite", "it", "--network", "host"]) == 2
    assert "Use --network bridge" in capsys.readouterr().err
