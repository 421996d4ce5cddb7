"""The Action's install step."""

import os
import sys

import packages
import workflow
from environment import Environment


def main() -> None:
    try:
        environment = Environment(os.environ["PYTHON"], packages.named())
        environment.create()
    except (OSError, packages.InstallError) as error:
        verdict = "modelgate could not be installed, so no model was checked."
        workflow.annotate("error", f"{verdict} {error}")
        workflow.add_summary(f"### 🚫 {verdict}\n\nThe log has the cause.\n")
        sys.exit(2)
    workflow.set_outputs({"python": environment.python})
