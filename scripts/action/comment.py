"""The Action's comment. One that cannot be written is a warning, and never changes the verdict."""

import os
import re
import subprocess
import sys

import workflow


def main() -> None:
    command = [sys.executable, "-I", "-m", "modelgate", "comment", f"--key={os.environ['KEY']}", os.environ["REPORT"]]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8", errors="replace") as process:
        for line in process.stderr or ():
            if problem := re.match(r"modelgate: (?:internal error|error|warning): (.*)", line):
                workflow.annotate("warning", problem[1], "modelgate comment")
            else:
                print(line.rstrip(), flush=True)
