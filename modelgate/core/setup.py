"""The settings that a model is measured for: its target, its context, and what the rules need of its values."""

from typing import NamedTuple

# The first is the default.
MICROCONTROLLERS = ("cortex-m4", "cortex-m55", "x86-64")
CACHE_DTYPES = (
    *("float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int8", "int4"),
    *("q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"),
)


class ValueNeeds(NamedTuple):
    """What the rules want to learn from the one read of a model's values."""

    # Which weights hold NaN or infinity, and which are all zero.
    soundness: bool = False
    # The magnitude beyond which values are counted.
    range_limit: float | None = None
    # The bytes from which a weight is searched for copies.
    smallest_copy: int | None = None

    def filled_from(self, other: "ValueNeeds") -> "ValueNeeds":
        """Returns these needs, with each unset field taken from `other`, so that one read serves both."""
        return ValueNeeds._make(
            theirs if own is None or own is False else own for own, theirs in zip(self, other, strict=True)
        )


class Setup(NamedTuple):
    """What a model is measured for, besides the sizes of its inputs."""

    # The metrics that are only measured when they are asked for.
    wanted: frozenset[str] = frozenset()
    target: str | None = None
    context: int | None = None
    batch: int | None = None
    cache_dtype: str | None = None
    values: ValueNeeds = ValueNeeds()
