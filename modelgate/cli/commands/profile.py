"""Show where a model's parameters, compute, time and memory go."""

import argparse
import re
from collections.abc import Callable
from functools import partial

from modelgate.cli import model_options, output, trace_options
from modelgate.core.options import amounts
from modelgate.core.traces import SIZES, TIMES
from modelgate.tools.profile import profile
from modelgate.tools.profile.query import AMOUNTS, DETAILS, VIEWS, Query

_ONE_SCREEN = 16
# By their names in JSON, and by their headings in the table.
_ALIASES = {"flops": "float_ops", "requested_bytes": "bytes"}
_ALIASES |= {"time": "micros", "weights": "weight_bytes", "requested": "bytes", "count": "occurrence"}
_MICROS = {"us": 1, "ms": 10**3, "s": 10**6}
_PATTERNS = {
    "account-type": "count only operators with such a type or device",
    "start-name": "begin at these rows",
    "trim-name": "go no further than these rows",
    "show-name": "show only these rows",
    "hide-name": "hide these rows; what is under them moves up",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="any of the model's files, or its folder")
    parser.add_argument(
        "--view",
        choices=VIEWS,
        default="scope",
        help="group by name scope (the default), data flow, operator type or Python source line",
    )
    output.add_arguments(parser, "profile")
    trace_options.add_arguments(parser)
    group = parser.add_argument_group("choosing rows and columns")
    group.add_argument(
        "--top",
        metavar="N",
        type=_count,
        help=f"keep the N largest rows; 0 keeps all (default: {_ONE_SCREEN} in a table with no filter, else all)",
    )
    group.add_argument("--order-by", metavar="FIGURE", type=_order, help=f"name, {', '.join(AMOUNTS)}")
    group.add_argument(
        "--select",
        metavar="A,B",
        type=_columns,
        action="extend",
        default=[],
        help=f"columns: those figures, and {', '.join(DETAILS)}",
    )
    group.add_argument("--max-depth", metavar="N", type=_count, help="the root is at depth 1")
    model_options.add_arguments(parser)
    group = parser.add_argument_group(
        "tfprof's flags",
        "Lists are separated by commas, and a regex must match the whole name. "
        "Each --min flag hides smaller rows, and takes units: 25k, 3.5M, 300KB, 2ms.",
    )
    trace_options.add_op_log(group)
    for name, meaning in _PATTERNS.items():
        group.add_argument(f"--{name}-regexes", metavar="A,B", type=_regexes, action="extend", help=meaning)
    group.add_argument("--account-displayed-op-only", action="store_true", help="totals leave hidden rows out")
    for option, figure in AMOUNTS.items():
        flags = [f"--min-{name.replace('_', '-')}" for name in (option, *(["flops"] if figure == "flops" else []))]
        group.add_argument(*flags, dest=f"min_{figure}", metavar="N", type=_minimum_type(figure))


def run(arguments: argparse.Namespace) -> int:
    query = Query(
        view=arguments.view,
        order_by=arguments.order_by,
        select=tuple(arguments.select),
        minimums={figure: getattr(arguments, f"min_{figure}") or 0 for figure in AMOUNTS.values()},
        max_depth=arguments.max_depth,
        account_types=arguments.account_type_regexes,
        start=arguments.start_name_regexes,
        show=arguments.show_name_regexes,
        trim=arguments.trim_name_regexes or (),
        hide=arguments.hide_name_regexes or (),
        displayed_only=arguments.account_displayed_op_only,
        top=arguments.top,
    )
    if query.top is None and arguments.format == "text" and not query.filters_rows:
        query = query._replace(top=_ONE_SCREEN)
    result = profile.profile(trace_options.load(arguments), query, with_timeline=arguments.format == "timeline")
    output.emit(result, arguments)
    return 0


def _figure(text: str, others: tuple[str, ...]) -> str:
    name = text.strip().lower().replace("-", "_")
    name = _ALIASES.get(name, name)
    if name not in (*AMOUNTS, *others):
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join((*AMOUNTS, *others))}")
    return AMOUNTS.get(name, name)


def _order(text: str) -> str:
    return _figure(text, ("name",))


def _columns(text: str) -> list[str]:
    return [_figure(name, DETAILS) for name in text.split(",")]


def _regexes(text: str) -> list[re.Pattern[str]]:
    # A comma in `{1,3}` or in `[,;]` belongs to the regex.
    parts = re.findall(r"(?:\\.|\{\d*,\d*\}|\[[^\]]*\]|[^,])+", text)
    try:
        return [re.compile(part, re.DOTALL) for part in parts]
    except (re.error, OverflowError) as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regex ({error}); `.*` stands for any text") from error


def _amount(parse: Callable[[str], int], text: str) -> int:
    try:
        return parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


_count, _size = partial(_amount, amounts.count), partial(_amount, amounts.size)


def _micros(text: str) -> int:
    timed = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([um]?s)", text)
    return round(float(timed[1]) * _MICROS[timed[2]]) if timed else _count(text)


def _minimum_type(figure: str) -> Callable[[str], int]:
    return _size if figure in SIZES else _micros if figure in TIMES else _count
