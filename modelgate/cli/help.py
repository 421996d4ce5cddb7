"""The text of `modelgate --help`, which lists the commands by task."""

import importlib
import shutil
import textwrap
from collections.abc import Sequence

_TASKS = {
    "gate a change": ("check", "accept", "init", "diff"),
    "look at a model": ("inspect", "log", "profile", "advise", "summarize"),
    "look up the rules": ("rules",),
    "run by git, pre-commit and CI": ("hook", "git-diff", "comment", "report"),
}


def commands_by_task(names: Sequence[str]) -> str:
    """Returns a section for each task, with a line for each command. A command of no task is listed last."""
    listed = {name for own in _TASKS.values() for name in own}
    tasks = {**_TASKS, "other commands": tuple(name for name in names if name not in listed)}
    indent, width = max(map(len, names)) + 4, max(shutil.get_terminal_size().columns - 2, 40)
    lines = []
    for task, own in tasks.items():
        lines += ["", f"{task}:"] if own else []
        for name in own:
            module = importlib.import_module(f"{__package__}.commands.{name.replace('-', '_')}")
            summary = (module.__doc__ or "").partition("\n")[0]
            lines += textwrap.wrap(
                summary, width, initial_indent=f"  {name}".ljust(indent), subsequent_indent=" " * indent
            )
    return "\n".join(lines)
