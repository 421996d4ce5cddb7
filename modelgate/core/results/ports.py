"""A model's inputs, outputs and signatures, as results and baselines hold them."""

from dataclasses import dataclass

from modelgate.core.model import Shape


@dataclass(frozen=True)
class PortInfo:
    name: str
    key: str | None
    dtype: str | None
    shape: Shape
    scale: float | None
    zero_point: int | None


@dataclass(frozen=True)
class SignatureInfo:
    key: str
    inputs: tuple[PortInfo, ...]
    outputs: tuple[PortInfo, ...]
