"""Install the modelgate that the Action came with, into an environment of its own."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PACKAGED = ("pyproject.toml", "setup.py", "README.md", "LICENSE", "modelgate", "rules")


def install(home: Path, python: Path) -> None:
    shutil.rmtree(home, ignore_errors=True)
    # A build writes beside its source, and with `uses: ./` that is the job's workspace.
    source = home / "source"
    source.mkdir(parents=True)
    for name in PACKAGED:
        copy = shutil.copytree if (SOURCE / name).is_dir() else shutil.copy
        copy(SOURCE / name, source / name)
    # A job's index and proxy settings apply. Those that say where, or which versions, are meant for its own packages.
    for name in ("USER", "TARGET", "PREFIX", "ROOT", "CONSTRAINT", "REQUIREMENT", "REQUIRE_HASHES", "NO_DEPS"):
        os.environ.pop(f"PIP_{name}", None)
    subprocess.run([sys.executable, "-I", "-m", "venv", home / "venv"], check=True, cwd=home)
    pip = [
        str(python),
        "-I",
        "-m",
        "pip",
        "install",
        "--quiet",
        "--disable-pip-version-check",
        "--no-input",
        "--no-compile",
    ]
    subprocess.run([*pip, source], check=True, cwd=home)


def append(variable: str, line: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as stream:
        stream.write(f"{line}\n")


def main() -> int:
    # A job that uses the Action twice installs it once.
    home = Path(os.environ["RUNNER_TEMP"], f"modelgate-{hashlib.sha256(bytes(SOURCE)).hexdigest()[:8]}")
    python = home / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (home / "installed").exists():
        try:
            install(home, python)
        except (OSError, subprocess.CalledProcessError) as error:
            print(error)
            message = "modelgate could not be installed, so no model was checked. The log has the cause."
            print(f"::error title=modelgate::{message}")
            append("GITHUB_STEP_SUMMARY", f"### 🚫 {message}")
            return 2
        (home / "installed").touch()
    append("GITHUB_OUTPUT", f"python={python}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
