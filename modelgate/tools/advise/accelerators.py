"""The checker that reports how much of a step each accelerator spent computing."""

from collections.abc import Iterator

from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.results.advise import Advice, AdvicePart
from modelgate.core.traces import Record
from modelgate.tools.profile.profile import Subject

NAME = "accelerator-utilization"
_LOW = 0.5


def advise(about: Subject, notes: list[str]) -> Iterator[Advice]:
    if not about.trace.steps:
        raise NotApplicableError("it needs --trace")
    by_device: dict[str, list[Record]] = {}
    for node in about.inventory.nodes:
        # The last step, since the first ones include warming up.
        records = node.records.get(len(about.trace.steps) - 1 if about.step is None else about.step, [])
        kernels = [record for record in records if record.on_accelerator]
        if kernels or "gpu" in node.device:
            by_device.setdefault(node.device or kernels[0].device.partition("/stream")[0], []).extend(records)
    busy = {name: sum(r.duration for r in records if r.on_accelerator) for name, records in by_device.items()}
    if not any(busy.values()):
        raise NotApplicableError("the trace has no accelerator time")
    for device, records in sorted(by_device.items()):
        if busy[device]:
            span = max(record.start + record.duration for record in records) - min(record.start for record in records)
            share = busy[device] / span
            message = f"{device} computed for {display.percent(busy[device], span)} of the step"
            remedy = "use larger batches, feed inputs ahead of time, and keep operators off the CPU"
            part = AdvicePart(device, busy[device], "micros", share, f"of {span:,} us")
            yield Advice(
                NAME, "low" if share < _LOW else "busy", message, remedy if share < _LOW else None, parts=(part,)
            )
