"""The Action's comment. One that cannot be written is a warning, and never changes the verdict."""

import os
import re
import subprocess
import sys


def main() -> None:
    command = [sys.executable, "-I", "-m", "modelgate", "comment", f"--key={os.environ['KEY']}", os.environ["REPORT"]]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8", errors="replace") as process:
        for line in process.stderr or ():
            problem = re.match(r"modelgate: (?:internal error|error|warning): (.*)", line)
            warning = problem and f"::warning title=modelgate comment::{problem[1].replace('%', '%25')}"
            print(warning or line.rstrip(), flush=True)


if __name__ == "__main__":
    main()
