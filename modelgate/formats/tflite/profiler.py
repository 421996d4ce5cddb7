"""What `advise` needs to know of a TFLite model."""

from collections.abc import Iterator

from modelgate.core.traces import Overhead, Profiler, text_size


class TfliteProfiler(Profiler):
    def overhead(self) -> Iterator[Overhead]:
        tensors = [tensor for graph in self.model.graphs.values() for tensor in graph.tensors.values()]
        yield text_size("names", (tensor.name for tensor in tensors))
        # Each scale is a float32, and each zero point an int64.
        sizes = (4 * len(each.scales) + 8 * len(each.zero_points) for t in tensors if (each := t.quantization))
        yield Overhead("quantization scales and zero points", sum(sizes))
