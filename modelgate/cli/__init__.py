"""The command line. A command is a module in `commands/` with a docstring, `add_arguments` and `run`."""

import argparse
import atexit
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from modelgate.cli import output
from modelgate.core import package
from modelgate.core.errors import ModelgateError
from modelgate.core.version import VERSION
from modelgate.sources.urls import without_secrets

COULD_NOT_CHECK = 2
_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def __init__(self, arguments: list[str], **settings: Any) -> None:
        self._arguments = arguments
        super().__init__(**settings)

    def error(self, message: str) -> NoReturn:
        _report_bad_usage(self._arguments, message)
        super().error(without_secrets(message))


class _ParagraphFormatter(argparse.HelpFormatter):
    """Wraps each paragraph of a description by itself, and leaves one with indented lines as it is."""

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        fill = super()._fill_text
        return "\n\n".join(part if "\n  " in part else fill(part, width, indent) for part in text.strip().split("\n\n"))


def run() -> None:
    for name in ("stdin", "stdout", "stderr"):
        # Python has None for a stream that the caller closed.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+", encoding="utf-8"))  # noqa: SIM115
    # A model is many small objects and no cycles; collecting as they are made would double the time of a large one.
    # With one or two models, there is never anything to collect.
    gc.set_threshold(0 if sys.argv[1:2] in (["inspect"], ["diff"], ["git-diff"]) else 500_000, 50, 100)
    # CI cancels a job with SIGTERM, which would otherwise leave copies of models and an earlier verdict behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Registered first, it runs after the other handlers.
    atexit.register(_leave, statuses := list[int]())
    try:
        statuses.append(main())
    except SystemExit as stop:
        statuses += [stop.code] if isinstance(stop.code, int) else []
        raise
    sys.exit(statuses[0])


def _leave(statuses: list[int]) -> None:
    """Exits without the interpreter's teardown, which is a tenth of a run, unless a plugin may rely on it."""
    if statuses and "modelgate.plugin" not in sys.modules:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(statuses[0])


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    # Holds the parsed arguments once it is safe to write to their `--output`.
    started: list[argparse.Namespace] = []
    status = COULD_NOT_CHECK
    try:
        with output.session():
            return _dispatch(arguments, started)
    except ModelgateError as error:
        output.tell_error(error)
        failure = str(error)
    except KeyboardInterrupt:
        output.tell(failure := "interrupted")
        status = _INTERRUPTED
    except MemoryError:
        failure = "out of memory. Run modelgate with more."
        output.tell(f"error: {failure}")
    except Exception as error:
        if os.environ.get("MODELGATE_DEBUG"):
            raise
        # Only for our own bugs: whatever bad input can cause is a ModelgateError, raised where it is found.
        failure = (
            f"internal error: {type(error).__name__}: {error}. This is a bug in modelgate; please report it, "
            "with the output of the same command under MODELGATE_DEBUG=1."
        )
        output.tell(failure)
    for namespace in started:
        output.report_failure(namespace, failure)
    return status


def _report_bad_usage(arguments: list[str], message: str) -> None:
    """Writes a usage error to `--output` in place of an earlier report, unless another argument names that file."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for flags in (("--output", "-o"), ("--format",), ("--config",)):
        parser.add_argument(*flags, nargs="?")
    with suppress(argparse.ArgumentError, ModelgateError):
        namespace, rest = parser.parse_known_args(arguments)
        namespace.paths = [argument.rpartition("=")[2] for argument in rest]
        if namespace.output and os.path.isfile(namespace.output):
            output.require_safe(namespace)
            output.report_failure(namespace, message)


def _dispatch(arguments: list[str], started: list[argparse.Namespace]) -> int:
    names = [stem.replace("_", "-") for stem in package.stems("cli/commands")]
    if not (arguments and arguments[0] in names):
        _answer_without_command(arguments, names)
    # Only the command that runs is imported.
    module = importlib.import_module(f"{__name__}.commands.{arguments[0].replace('-', '_')}")
    parser = _Parser(
        arguments,
        prog=f"modelgate {arguments[0]}",
        description=module.__doc__,
        formatter_class=_ParagraphFormatter,
        allow_abbrev=False,
    )
    module.add_arguments(parser)
    parser.set_defaults(command=module)
    rest = getattr(module, "prepare_arguments", list)(arguments[1:])
    # Options may come between paths. Up to Python 3.11, that way of parsing mishandles `--`.
    is_mixed = "--" not in rest and any(argument.startswith("-") for argument in rest)
    namespace = parser.parse_intermixed_args(rest) if is_mixed else parser.parse_args(rest)
    with output.downloads(namespace):
        output.require_safe(namespace)
        started.append(namespace)
        status: int = namespace.command.run(namespace)
    return status


def _answer_without_command(arguments: list[str], names: list[str]) -> NoReturn:
    """Prints the version, the list of commands or a usage error, and exits."""
    parser = _Parser(
        arguments,
        prog="modelgate",
        usage="%(prog)s COMMAND [options]",
        epilog="`modelgate COMMAND --help` has its options. Exit status: 0 passed, 1 a rule failed, 2 could not check.",
        formatter_class=_ParagraphFormatter,
    )
    parser.add_argument("--version", action="version", version=f"modelgate {VERSION}")
    if arguments[:1] != ["--version"]:
        from modelgate.cli.help import commands_by_task

        parser.description = f"The linter and budget gate for machine learning model files.\n{commands_by_task(names)}"
    parser.parse_known_args(arguments)
    if not arguments:
        parser.print_help(sys.stderr)
        parser.exit(COULD_NOT_CHECK)
    from modelgate.core.options.amounts import nearest

    parser.error(f"`{arguments[0]}` is not a command.{nearest(arguments[0], names)} `modelgate --help` lists them.")
