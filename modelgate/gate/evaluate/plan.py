"""The plan that selection and pairing hand to evaluation."""

from typing import NamedTuple

from modelgate.gate.base.pairing import Pairing
from modelgate.gate.read_cache import ReadCache
from modelgate.gate.request import Request
from modelgate.gate.select.selection import Selection
from modelgate.gate.select.totals import Totals


class Plan(NamedTuple):
    """One set of configs with its models: the repository's own, or a policy. The plans of a run share their reads."""

    selection: Selection
    pairing: Pairing
    totals: Totals
    reads: ReadCache
    request: Request
