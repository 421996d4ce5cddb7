"""This module reads TensorFlow's RunMetadata and tfprof's OpLog, and interprets them as tfprof does."""

import re
from typing import Any

from google.protobuf.message import DecodeError

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.core.traces import MEMORY, TIMES, Logged, Record, StackFrame, Trace
from modelgate.formats.common.protobuf.schema import message_class

# A GPU's own name stands for the host's work of launching kernels; the kernels are under its streams.
_HOST = re.compile(r"[/:](?:cpu|gpu):\d+$")
_KERNELS = "stream:all"
_TYPE_IN_LABEL = re.compile(r" = (\w+)\(")
_TRACE_REMEDY = "Run the session with trace_level=FULL_TRACE, and save its RunMetadata with SerializeToString()."
_LOG_REMEDY = "Write it with tf.compat.v1.profiler.write_op_log."


def run_metadata(path: str, content: bytes) -> Trace:
    devices = _parse(path, content, "RunMetadata", _TRACE_REMEDY).step_stats.dev_stats
    limits.require_within(path, "records", sum(len(device.node_stats) for device in devices), limits.OPERATORS)
    records = []
    homes: dict[str, str] = {}
    for stats_of_device in devices:
        device = stats_of_device.device.lower()
        on_host = bool(_HOST.search(device))
        if on_host or _KERNELS in device:
            for stats in stats_of_device.node_stats:
                name = stats.node_name.partition(":")[0]
                if stats.all_start_micros <= 0 or name in ("", "_SOURCE", "RecvTensor") or "MEMCPY" in name:
                    continue
                if not on_host or homes.setdefault(name, device) == device:
                    records.append(_record(path, name, device, stats, on_host))
    if not records:
        raise ReadError(path, "this is not a TensorFlow RunMetadata with timed operators", _TRACE_REMEDY)
    untimed = any("gpu" in record.device for record in records) and not any(record.on_accelerator for record in records)
    note = "operators ran on a GPU, but the trace has no kernel times; trace again with CUPTI on the library path"
    return Trace([records], (*TIMES, *MEMORY, "runs"), (note,) if untimed else ())


def _record(path: str, name: str, device: str, stats: Any, on_host: bool) -> Record:
    # The clock counts whole microseconds, so a time of zero is rounded up.
    micros = stats.op_end_rel_micros or 1
    amounts = {"micros": micros, "accelerator_micros": micros}
    if on_host:
        kept, temporary = stats.memory_stats.persistent_memory_size, stats.memory_stats.temp_memory_size
        outputs = [output.tensor_description.allocation_description for output in stats.output]
        amounts = {
            "micros": micros,
            "cpu_micros": micros,
            "runs": 1,
            "requested_bytes": sum(use.total_bytes for use in stats.memory) + kept + temporary,
            "peak_bytes": sum(use.peak_bytes for use in stats.memory) + kept + temporary,
            "residual_bytes": sum(use.live_bytes for use in stats.memory) + kept,
            "output_bytes": sum(max(output.allocated_bytes, output.requested_bytes) for output in outputs),
        }
    if micros < 0:
        raise ReadError(path, f"damaged: {name} took a negative time", _TRACE_REMEDY)
    labelled = _TYPE_IN_LABEL.search(stats.timeline_label)
    return Record(
        name, labelled[1] if labelled else name, device, stats.thread_id, stats.all_start_micros, micros, amounts
    )


def op_log(path: str, content: bytes) -> dict[str, Logged]:
    log = _parse(path, content, "OpLogProto", _LOG_REMEDY)
    limits.require_within(path, "entries", len(log.log_entries), limits.OPERATORS)
    strings = dict(log.id_to_string)
    found: dict[str, Logged] = {}
    for entry in log.log_entries:
        stack = tuple(
            StackFrame(
                trace.file or strings.get(trace.file_id, "?"),
                trace.lineno,
                trace.function or strings.get(trace.function_id, "?"),
            )
            for trace in entry.code_def.traces
        )
        earlier = found.get(entry.name, Logged())
        types = tuple(dict.fromkeys((*earlier.types, *entry.types)))[: limits.NESTING_DEPTH]
        found[entry.name] = Logged(max(entry.float_ops, 0) or earlier.flops, types, earlier.stack or stack)
    if not found:
        raise ReadError(path, "this is not an OpLog, or it has no entries", _LOG_REMEDY)
    return found


def _parse(path: str, content: bytes, message: str, remedy: str) -> Any:
    try:
        return message_class("tensorflow/traces", message).FromString(content)
    except (DecodeError, UnicodeDecodeError) as error:
        raise ReadError(path, f"this is not a TensorFlow {message}, or it is damaged", remedy) from error
