"""Where text goes: results to stdout or `--output`, everything else to stderr."""

from __future__ import annotations

import argparse
import errno
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from modelgate import report
from modelgate.core import progress
from modelgate.core.display import inert
from modelgate.core.errors import ConfigError, ModelgateError
from modelgate.report.progress import bar
from modelgate.report.terminal import TERMINAL, Terminal, paint
from modelgate.sources import session as sources
from modelgate.sources.urls import without_secrets

if TYPE_CHECKING:
    from modelgate.core.results.base import Result

_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}
# The arguments, of any command, that name a baseline or another input.
_BASELINES = ("baseline", "save_baseline")
_INPUTS = (
    "model",
    "old",
    "new",
    "paths",
    "config",
    "policy",
    "plugin",
    "against",
    "checkpoint",
    "inputs",
    "labels",
    "trace",
    "op_log",
)


@contextmanager
def session() -> Iterator[None]:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A terminal keeps its own encoding; files and pipes get the same bytes everywhere.
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
    token = progress.DISPLAY.set(bar if sys.stderr.isatty() else progress.DISPLAY.get())
    try:
        yield
    finally:
        progress.DISPLAY.reset(token)


@contextmanager
def downloads(arguments: argparse.Namespace) -> Iterator[None]:
    given, token = vars(arguments), progress.NOTICE.set(tell)
    try:
        with sources.begun(given.get("fetch", False), given.get("max_download"), given.get("allow_url", ())):
            yield
    finally:
        progress.NOTICE.reset(token)


def add_arguments(parser: argparse.ArgumentParser, kind: str) -> None:
    parser.add_argument("--format", choices=report.formats(kind), default="text", help="default: text")
    parser.add_argument("--output", "-o", metavar="FILE", help="write the result here, not to stdout")


def require_safe(arguments: argparse.Namespace) -> None:
    """Refuses, before any work, an `--output` that would destroy an input or the baseline that is being saved."""
    given = vars(arguments)
    if (path := given.get("output")) in (None, "", "-"):
        return
    if any(other and os.path.realpath(other) == os.path.realpath(path) for other in map(given.get, _BASELINES)):
        raise ModelgateError(f"{path}: not written, since it is also the baseline. Give `--output` another path.")
    if os.path.isfile(path):
        from modelgate.gate.overwriting import require_replaceable
        from modelgate.gate.request import Request

        named = (value if isinstance(value, list) else [value] for value in map(given.get, _INPUTS))
        request = Request(given.get("config"), policy=given.get("policy"), plugins=tuple(given.get("plugin") or ()))
        require_replaceable(path, request, [path for paths in named for path in paths if path and "://" not in path])


def report_failure(arguments: argparse.Namespace, message: str) -> None:
    """Writes to `--output` that the run could not be done, so that an earlier run's verdict does not stay there."""
    from modelgate.core.results.check import CheckResult

    given = vars(arguments)
    if given.get("output") in (None, "", "-"):
        return
    # `report` may replace a report that it merges, but not with this.
    if not any(os.path.realpath(file) == os.path.realpath(arguments.output) for file in given.get("files") or ()):
        name = given["format"] if given.get("format") in report.formats("check") else "text"
        with suppress(ModelgateError):
            write(report.render(CheckResult("error", (), error=without_secrets(message)), name), arguments.output)


def emit(result: Result, arguments: argparse.Namespace) -> None:
    with styled(to_file=bool(arguments.output)):
        write(report.pieces(result, arguments.format), arguments.output)


def show_edit(unified_diff: Iterable[str]) -> None:
    with styled():
        lines = (paint(inert(line), _DIFF_STYLES[line[0]]) if line[0] != " " else inert(line) for line in unified_diff)
        write("".join(f"{line}\n" for line in lines), None)


@contextmanager
def styled(to_file: bool = False) -> Iterator[None]:
    """Makes the text that is rendered inside fit the terminal, in width and colour."""
    token = TERMINAL.set(Terminal() if to_file else _terminal())
    try:
        yield
    finally:
        TERMINAL.reset(token)


def write(text: str | Iterable[str], path: str | None) -> None:
    if path and path != "-":
        from modelgate.sources.atomic import write_text

        write_text(path, text)
        return
    try:
        _send(text, sys.stdout)
    except OSError as error:
        # If the pipe is closed, the reader has what it wanted, and the verdict stands.
        if error.errno not in _CLOSED_PIPE:
            raise ModelgateError(f"cannot write to stdout ({error.strerror}). Send it elsewhere.") from error


def tell(message: str) -> None:
    # With nowhere to say it, the exit status must still be right.
    with suppress(OSError):
        _send(f"modelgate: {inert(without_secrets(message))}\n", sys.stderr)


def tell_error(error: ModelgateError) -> None:
    for message in error.mistakes if isinstance(error, ConfigError) else [error]:
        tell(f"error: {message}")


def _send(text: str | Iterable[str], stream: TextIO) -> None:
    try:
        stream.writelines([text] if isinstance(text, str) else text)
        stream.flush()
    except OSError:
        # Python must not try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def _terminal() -> Terminal:
    on_terminal = sys.stdout.isatty()
    wanted = (on_terminal and os.environ.get("TERM") != "dumb") or bool(os.environ.get("FORCE_COLOR"))
    color = wanted and not os.environ.get("NO_COLOR")
    if not on_terminal:
        return Terminal(color)
    import shutil

    return Terminal(color, shutil.get_terminal_size().columns, sys.stdout.encoding.lower().startswith("utf"))
