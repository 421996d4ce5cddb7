"""Prints this Python's path if the Action can use it, or exits with the reason. Old versions must parse this file.

The argument is the version that is wanted: `3.12`, `3.12.4`, `pinned` for any in constraints.txt, or `any`.
"""

import importlib
import platform
import sys
import sysconfig

OLDEST, NEWEST_PINNED = (3, 10), (3, 14)
# The first that can install into another Python's environment.
OLDEST_PIP = (22, 3)


def can_import(name: str) -> bool:
    try:
        importlib.import_module(name)
    except ImportError:
        return False
    return True


def has_installer() -> bool:
    """Debian's Python comes without either."""
    if can_import("ensurepip"):
        return True
    return can_import("pip") and tuple(map(int, sys.modules["pip"].__version__.split(".")[:2])) >= OLDEST_PIP


def objection(wanted: str) -> str:
    version = platform.python_version()
    is_other = wanted not in ("any", "pinned") and not f"{version}.".startswith(f"{wanted}.")
    if is_other or sys.version_info < OLDEST or (wanted == "pinned" and sys.version_info[:2] > NEWEST_PINNED):
        return f"it is Python {version}"
    if sys.implementation.name != "cpython" or sys.maxsize < 2**32 or sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "the dependencies need the usual 64-bit CPython"
    for name in ("ssl", "venv"):
        if not can_import(name):
            return f"it has no module {name}"
    return "" if has_installer() else "it has neither ensurepip nor a recent pip"


if __name__ == "__main__":
    reason = objection(sys.argv[1])
    if reason:
        sys.exit(reason)
    sys.stdout.write(sys.executable)
