"""The GitHub workflow. `python -m hvd_ci.ci.workflow` prints this project's own copy."""

import os
from pathlib import Path

FILE_NAME = "hvd-ci.yml"
# The artifact that holds a run's results and report.
REPORT_ARTIFACT = "report"
# The artifact that holds exported wheels or SIF files.
EXPORT_ARTIFACT = "export"
# A bound on one job's images, for the sake of a hosted runner's disk and its six hours.
CELLS_A_BUILD = 12


def running_file_name() -> str:
    """Return the file name of the workflow that runs this process. A user may have renamed it."""
    # OWNER/REPOSITORY/.github/workflows/FILE@REF
    path = os.environ.get("GITHUB_WORKFLOW_REF", "").partition("@")[0]
    return path.rpartition("/")[2] or FILE_NAME


def starter_workflow() -> str:
    """Return the workflow for a user's project, which installs hvd-ci as a variable says."""
    return Path(__file__).with_name("workflow.yml").read_text(encoding="utf-8")


def own_workflow() -> str:
    """Return the workflow for hvd-ci's repository, which installs hvd-ci from the checkout."""
    return starter_workflow().replace("${{ vars.HVD_CI_REQUIREMENT }}", ".")


if __name__ == "__main__":
    print(own_workflow(), end="")
