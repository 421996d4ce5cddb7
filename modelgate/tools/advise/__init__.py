"""The checkers of `advise`. Each is a module with `advise(subject, notes)`, and none can fail a build."""

from collections.abc import Sequence

from modelgate.core.errors import NotApplicableError
from modelgate.core.results.advise import Advice, AdviseResult
from modelgate.tools.advise import accelerators, expensive, operations, size
from modelgate.tools.profile.profile import Subject

CHECKERS = {
    size.NAME: size.advise,
    expensive.NAME: expensive.advise,
    operations.NAME: operations.advise,
    accelerators.NAME: accelerators.advise,
}
TFPROF_NAMES = {
    "ExpensiveOperationChecker": expensive.NAME,
    "OperationChecker": operations.NAME,
    "AcceleratorUtilizationChecker": accelerators.NAME,
}


def advise(about: Subject, wanted: Sequence[str] = ()) -> AdviseResult:
    model = about.analysis.model
    checkers = tuple(name for name in CHECKERS if name in wanted or not wanted)
    found: list[Advice] = []
    skipped, notes = {}, list(about.trace.notes)
    for name in checkers:
        try:
            found += CHECKERS[name](about, notes)
        except NotApplicableError as error:
            skipped[name] = error.args[0]
    return AdviseResult(model.path, model.format, model.file_bytes, checkers, tuple(found), skipped, tuple(notes))
