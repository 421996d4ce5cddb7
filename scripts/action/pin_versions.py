"""Rewrites constraints.txt with the newest releases that have wheels on each runner.

Run it after a change to the dependencies or the extras in pyproject.toml: `python scripts/action/pin_versions.py`.
It needs Python 3.11 or later, and uv on the PATH.
"""

import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product

import tomllib
from environment import CONSTRAINTS, SOURCE

PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
# uv's name for each, and its environment marker.
PLATFORMS = {
    "x86_64-manylinux_2_28": 'sys_platform == "linux" and platform_machine == "x86_64"',
    "aarch64-manylinux_2_28": 'sys_platform == "linux" and platform_machine == "aarch64"',
    "aarch64-apple-darwin": 'sys_platform == "darwin" and platform_machine == "arm64"',
    "x86_64-apple-darwin": 'sys_platform == "darwin" and platform_machine == "x86_64"',
    "x86_64-pc-windows-msvc": 'sys_platform == "win32" and platform_machine == "AMD64"',
}
PYPROJECT = tomllib.loads((SOURCE / "pyproject.toml").read_text(encoding="utf-8"))
REQUIRED = ["uv", *PYPROJECT["build-system"]["requires"], *PYPROJECT["project"]["dependencies"]]
EXTRAS = {name: lines for name, lines in PYPROJECT["project"]["optional-dependencies"].items() if name != "dev"}
# Where a platform has lost a runtime, the resolver would go back years for one, and hold the other packages back too.
FLOORS = {
    "litert": ["ai-edge-litert>=2"],
    "tensorflow": ["tensorflow>=2.20"],
    "xgboost": ["xgboost>=3"],
    "lightgbm": ["lightgbm>=4"],
    "openvino": ["openvino>=2025"],
    # A release of ExecuTorch is built against one of PyTorch, and allows any later one.
    "torch": ["torch==2.13.*"],
    "executorch": ["executorch==1.5.*", "torch==2.13.*"],
}
OLDEST_MACOS = "14.0"
HEADER = "# The versions that the Action installs. Written by pin_versions.py: do not edit.\n"
_UNSATISFIABLE = 1

# A Python version and a platform.
Runner = tuple[str, str]


class UnsatisfiableError(Exception):
    pass


def resolve(runner: Runner, extras: Sequence[str]) -> dict[str, str]:
    """Returns the version of each package that modelgate needs on a runner, with these extras."""
    command = ["uv", "pip", "compile", "--quiet", "--no-config", "--no-header", "--no-annotate", "--only-binary=:all:"]
    command += [f"--python={sys.executable}", f"--python-version={runner[0]}", f"--python-platform={runner[1]}", "-"]
    wanted = "\n".join([*REQUIRED, *(line for extra in extras for line in EXTRAS[extra] + FLOORS.get(extra, []))])
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    done = subprocess.run(command, input=wanted, env=variables, capture_output=True, text=True)
    if done.returncode == _UNSATISFIABLE:
        raise UnsatisfiableError(done.stderr)
    if done.returncode:
        sys.exit(done.stderr)
    return dict(line.split("==") for line in done.stdout.splitlines())


def versions_for(runner: Runner) -> dict[str, str]:
    """Returns versions that fit together with every extra that the runner can have."""
    with suppress(UnsatisfiableError):
        return resolve(runner, list(EXTRAS))
    versions, possible = resolve(runner, ()), list[str]()
    for extra in EXTRAS:
        try:
            versions = resolve(runner, [*possible, extra])
            possible.append(extra)
        except UnsatisfiableError:
            print(f"Python {runner[0]} on {runner[1]} cannot have the extra {extra}")
    return versions


def constraints(name: str, versions: Mapping[Runner, str]) -> Iterator[str]:
    """Yields a package's lines, with markers only where runners differ."""
    if len(distinct := set(versions.values())) == 1:
        yield f"{name}=={distinct.pop()}"
        return
    for python in PYTHONS:
        by_platform = {platform: version for (own, platform), version in versions.items() if own == python}
        if len(distinct := set(by_platform.values())) == 1:
            yield f'{name}=={distinct.pop()}; python_version == "{python}"'
            continue
        for platform, version in by_platform.items():
            yield f'{name}=={version}; python_version == "{python}" and {PLATFORMS[platform]}'


def main() -> None:
    if not shutil.which("uv"):
        sys.exit("uv is not on the PATH. Run `pip install uv`.")
    by_package: dict[str, dict[Runner, str]] = defaultdict(dict)
    for runner in product(PYTHONS, PLATFORMS):
        try:
            versions = versions_for(runner)
        except UnsatisfiableError as error:
            sys.exit(f"modelgate cannot be installed from wheels for Python {runner[0]} on {runner[1]}:\n{error}")
        for name, version in versions.items():
            by_package[name][runner] = version
    lines = (line for name in sorted(by_package) for line in constraints(name, by_package[name]))
    CONSTRAINTS.write_text(HEADER + "".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
