"""Explain a model to `git diff`, `git show` and `git log -p`, in place of "Binary files differ".

Git runs this. Give models the attribute `diff=modelgate`, as `modelgate init` shows.

Then, once in each clone:
  git config diff.modelgate.command "modelgate git-diff"
  git config diff.modelgate.textconv "modelgate git-diff --describe"

`git show` and `git log -p` compare two descriptions, or with `--ext-diff` give the same report as `git diff`.
"""

import argparse
import os
from collections.abc import Iterable, Iterator

from modelgate import report
from modelgate.cli import output
from modelgate.core.display import inert
from modelgate.core.errors import ModelgateError, our_bug
from modelgate.core.results.base import Result

# A path alone is unmerged. The path is followed by a file, an id and a mode for each side, and after a rename by the
# new path and git's own words on it.
_ARGUMENT_COUNTS = (1, 7, 8, 9)
_ABSENT = "."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("arguments", nargs="+", metavar="ARGUMENT", help="as git passes them to a diff driver")
    parser.add_argument("--describe", action="store_true", help="describe one file, as git's textconv")


def prepare_arguments(arguments: list[str]) -> list[str]:
    """Returns the arguments with `--` before git's, since a path may start with a dash."""
    own = 1 if arguments[:1] == ["--describe"] or arguments in (["-h"], ["--help"]) else 0
    return [*arguments[:own], "--", *arguments[own:]] if arguments[own:] else arguments


def run(arguments: argparse.Namespace) -> int:
    given: list[str] = arguments.arguments
    if len(given) not in (_ARGUMENT_COUNTS[:1] if arguments.describe else _ARGUMENT_COUNTS):
        raise ModelgateError("git runs this command. To compare two models yourself, use `modelgate diff OLD NEW`.")
    # Any other exit status would make git stop, and leave the remaining files unshown.
    try:
        text = "".join(_rendered(_described(given[0]) if arguments.describe else _explained(given)))
    except (ModelgateError, OSError, MemoryError) as error:
        text = inert(f"{os.path.basename(given[0])}: cannot read it: {error or 'out of memory'}") + "\n"
    except Exception as error:
        text = inert(f"{os.path.basename(given[0])}: {our_bug(error)}") + "\n"
    output.write(text, None)
    return 0


def _described(file: str) -> list[str]:
    from modelgate.tools.git_diff.description import describe

    return describe(file)


def _explained(given: list[str]) -> Iterable[str | Result]:
    from modelgate.tools.git_diff.change import explain
    from modelgate.tools.git_diff.whole_model import Blob

    if not given[1:]:
        return [f"{given[0]}: unmerged. `modelgate diff HEAD:{given[0]} MERGE_HEAD:{given[0]}` compares the two sides."]
    old, new = Blob(*given[:4]), Blob(given[7] if given[7:] else given[0], *given[4:7])
    return explain(*(None if side.mode == _ABSENT else side for side in (old, new)))


def _rendered(said: Iterable[str | Result]) -> Iterator[str]:
    for item in said:
        yield f"{inert(item)}\n" if isinstance(item, str) else f"{report.render(item, 'text')}\n"
