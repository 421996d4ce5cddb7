"""The facts that differ between cores: the sizes of the runtime's structures, and the library of kernels."""

from typing import Literal, NamedTuple

SOURCE = "TFLite Micro 90b983c with CMSIS-NN 4ab83cc"


class Core(NamedTuple):
    # The reference kernels, or CMSIS-NN's for one of Arm's extensions.
    kernels: Literal["reference", "dsp", "mve"]
    pointer: int
    # The bytes of the allocators and the planner.
    allocators: int
    # The bytes of the table of resource variables, and of one entry.
    variables: int
    variable: int
    subgraph: int
    eval_tensor: int
    node: int
    # The bytes of a tensor as a kernel sees it during preparation, and as an app sees an input or an output.
    tensor: int
    quantization: int
    # The bytes of the records that are kept while the plan is made.
    scratch_request: int
    allocation_info: int
    planned_buffer: int = 40

    def pick(self, sizes: int | tuple[int, int]) -> int:
        """Returns this core's size from a pair of sizes for Cortex-M and for x86-64."""
        return sizes if isinstance(sizes, int) else sizes[self.kernels == "reference"]


_CORTEX_M = Core(
    "dsp",
    pointer=4,
    allocators=116,
    variables=12,
    variable=20,
    subgraph=8,
    eval_tensor=12,
    node=32,
    tensor=32,
    quantization=12,
    scratch_request=12,
    allocation_info=24,
)
CORES = {
    "cortex-m4": _CORTEX_M,
    "cortex-m55": _CORTEX_M._replace(kernels="mve"),
    "x86-64": Core(
        "reference",
        pointer=8,
        allocators=216,
        variables=16,
        variable=40,
        subgraph=24,
        eval_tensor=24,
        node=64,
        tensor=64,
        quantization=24,
        scratch_request=16,
        allocation_info=32,
    ),
}


def up(size: int, multiple: int = 16) -> int:
    return -(-size // multiple) * multiple
