"""Edit the config so that an intended change passes.

It adds `accept` lines and drops spent ones, raises the budgets that the change broke, updates pins and follows renames.
It never accepts a broken model, and never edits a policy or a pack. It exits as `check` then would.
"""

import argparse

from modelgate.cli import check_options, output
from modelgate.core import display


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="models, or folders to search (default: this folder)")
    parser.add_argument("--dry-run", action="store_true", help="print the edit, and write nothing")
    check_options.add_arguments(parser)
    check_options.add_base_arguments(parser, " (default: the default branch)")


def run(arguments: argparse.Namespace) -> int:
    from modelgate.tools.accept import accept

    drafts, result, refusals = accept(arguments.paths or ["."], check_options.request_with_base(arguments))
    if not arguments.dry_run:
        drafts.write()
    # A report in another format is for a program, which expects nothing else on stdout.
    shows_edit_alone = arguments.format == "text" and not arguments.output
    if shows_edit_alone or arguments.output:
        output.show_edit(drafts.differences())
    if not (shows_edit_alone and result.passed):
        output.emit(result, arguments)
    for refusal in refusals:
        output.tell(refusal)
    output.tell(_outcome(list(drafts.contents), arguments.dry_run, result.passed))
    return result.exit_code


def _outcome(files: list[str], is_dry_run: bool, passes: bool) -> str:
    if not files:
        return "nothing to accept: the check passes." if passes else "nothing was accepted, and the check fails."
    if is_dry_run:
        return f"nothing was written. With this edit the check {'passes' if passes else 'still fails'}."
    if not passes:
        return f"edited {display.listing(files)}, but the check still fails."
    import shlex

    return f"the check passes now. Commit the edit with the change: `git add {shlex.join(files)}`."
