"""The Action's own virtual environment, with the modelgate that the Action came with."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import index_settings
import inputs
from packages import InstallError, Packages

SOURCE = Path(__file__).resolve().parents[2]
CONSTRAINTS = Path(__file__).with_name("constraints.txt")
_PACKAGED = ("pyproject.toml", "setup.py", "README.md", "LICENSE", "modelgate", "rules")
# These say where to install, or which versions. A job means them for its own packages.
_JOB_ONLY = re.compile(
    r"PIP_(USER|TARGET|PREFIX|ROOT|PYTHON|(BUILD_)?CONSTRAINT|REQUIREMENT|REQUIRE_\w+|NO_DEPS)|UV_(?!CACHE_DIR$)\w+"
)
_PIP_INSTALL = ("install", "--quiet", "--disable-pip-version-check", "--no-input", "--no-compile")
# The first to have `--python`.
_OLDEST_PIP = (22, 3)


class Environment:
    def __init__(self, base_python: str, packages: Packages) -> None:
        self._base_python, self._packages = base_python, packages
        # A job that uses the Action twice in the same way installs it once.
        identity = ascii((str(SOURCE), base_python, sorted(packages.extras), packages.requirements))
        self._home = Path(os.environ["RUNNER_TEMP"], f"modelgate-{hashlib.sha256(identity.encode()).hexdigest()[:8]}")
        self.python = str(self._home / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
        own = {name: value for name, value in inputs.other_variables().items() if not _JOB_ONLY.fullmatch(name)}
        self._variables = own | {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PIP_ROOT_USER_ACTION": "ignore"}

    def create(self) -> None:
        if (self._home / "installed").exists():
            return
        shutil.rmtree(self._home, ignore_errors=True)
        # A build writes beside its source, and with `uses: ./` that is the job's workspace.
        (self._home / "source").mkdir(parents=True)
        for name in _PACKAGED:
            copy = shutil.copytree if (SOURCE / name).is_dir() else shutil.copy
            copy(SOURCE / name, self._home / "source" / name)
        shutil.copy(CONSTRAINTS, self._home)
        if not self._succeeds([self._base_python, "-I", "-m", "venv", "--without-pip", "venv"]):
            raise InstallError("Python could not make a virtual environment. Name another in the input `python`.")
        options = ("--no-deps", "--only-binary=:all:", "--target=uv", f"--constraint={CONSTRAINTS.name}")
        if not self._succeeds([*self._pip, *_PIP_INSTALL, "--no-warn-script-location", *options, "uv"]):
            print("uv is not to be had, so pip installs modelgate.", flush=True)
        self.install()
        (self._home / "installed").touch()

    def install(self, more_extras: Iterable[str] = ()) -> None:
        extras = ",".join(sorted(self._packages.extras.union(more_extras)))
        modelgate = f"./source[{extras}]" if extras else "./source"
        if not self._install([modelgate], is_pinned=True):
            raise InstallError(
                "The log has the installer's words. Check that the runner reaches its package index. "
                "If a package has no build for this Python, name another in the input `python`."
            )
        # These may need other versions. The installer keeps ours where it can, and stays in modelgate's ranges.
        if self._packages.requirements and not self._install(
            [modelgate, *self._packages.requirements], is_pinned=False
        ):
            raise InstallError("The log has the installer's words. Check the lines of the input `packages`.")

    def _install(self, requirements: Sequence[str], *, is_pinned: bool) -> bool:
        arguments = [*([f"--constraint={CONSTRAINTS.name}"] if is_pinned else []), *requirements]
        if uv := next(self._home.glob("uv/*/uv.exe" if os.name == "nt" else "uv/bin/uv"), None):
            command = [str(uv), "pip", "install", "--quiet", "--no-config", f"--python={self.python}"]
            command += index_settings.uv_options(self._pip_settings)
            command += [f"--build-constraint={CONSTRAINTS.name}"] if is_pinned else []
            variables = {"UV_CACHE_DIR": str(self._home / "cache")} | self._variables
            if self._succeeds([*command, *arguments], variables | index_settings.uv_variables(self._pip_settings)):
                return True
            # pip has ways to reach an index that uv lacks, such as a keyring's plugin.
            print("uv failed, so pip tries.", flush=True)
        target = [] if self._pip[0] == self.python else [f"--python={self.python}"]
        return self._succeeds([*self._pip, *target, *_PIP_INSTALL, *arguments])

    @cached_property
    def _pip(self) -> list[str]:
        """The command of a pip. To put one in the environment takes as long as all the rest."""
        printed = self._output([self._base_python, "-I", "-c", "import pip; print(pip.__version__)"])
        version = re.match(r"(\d+)\.(\d+)", printed)
        if version and (int(version[1]), int(version[2])) >= _OLDEST_PIP:
            return [self._base_python, "-I", "-m", "pip"]
        self._output([self.python, "-I", "-m", "ensurepip"])
        return [self.python, "-I", "-m", "pip"]

    @cached_property
    def _pip_settings(self) -> dict[str, str]:
        # A job that makes pip quiet would silence the list too.
        return index_settings.parse(self._output([*self._pip, "config", "list"], PIP_QUIET="0"))

    def _succeeds(self, command: Sequence[str], variables: dict[str, str] | None = None) -> bool:
        done = subprocess.run(command, cwd=self._home, env=variables or self._variables, stdin=subprocess.DEVNULL)
        return done.returncode == 0

    def _output(self, command: Sequence[str], **more_variables: str) -> str:
        variables = self._variables | more_variables
        return subprocess.run(command, cwd=self._home, env=variables, capture_output=True, text=True).stdout
