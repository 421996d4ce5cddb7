"""Random operands for one operator."""

import random
from typing import NamedTuple

import numpy as np


class Call(NamedTuple):
    """An array among the inputs is fed to the graph, None is left out, and anything else is a constant."""

    inputs: tuple
    attributes: dict


class Stored(NamedTuple):
    """An array that is a constant."""

    array: np.ndarray


def call(*inputs, **attributes):
    return Call(inputs, {name: value for name, value in attributes.items() if value is not None})


def as_array(operand, integer):
    """`integer` is the dtype that the framework has for plain whole numbers."""
    if isinstance(operand, Stored | np.ndarray):
        return operand.array if isinstance(operand, Stored) else operand
    array = np.asarray(operand)
    return array.astype(integer if array.dtype.kind == "i" or not array.size else array.dtype.name.replace("64", "32"))


class Draw:
    """The attributes are drawn once, so that a case can use one twice. The methods draw anew."""

    def __init__(self, seed, integer):
        self._random, self.integer = random.Random(seed), integer
        self._values = np.random.default_rng(self._random.getrandbits(32))
        self.a, self.b, self.c, self.e = self.sizes(4)
        self.yes, self.rank = self.flag(), self.number(1, 4)
        self.shape = self.sizes(self.rank)
        self.x = self.floats(*self.shape)
        self.order = self._random.sample(range(self.rank), self.rank)
        self.axes = [axis - self.pick(0, self.rank) for axis in self.order[: self.number(1, self.rank)]]
        self.axis, self.size = self.axes[0], self.shape[self.axes[0]]
        # For operators that slide a window: the number of spatial axes, and their sizes.
        self.spatial = self.number(1, 3)
        self.extent = self.sizes(self.spatial, 5, 9)

    def pick(self, *choices):
        return self._random.choice(choices)

    def flag(self):
        return self.pick(False, True)

    def maybe(self, value):
        return self.pick(value, None)

    def number(self, low=1, high=4):
        return self._random.randint(low, high)

    def sizes(self, count, low=1, high=4):
        return [self.number(low, high) for _ in range(count)]

    def flags(self, count):
        return [self.flag() for _ in range(count)]

    def floats(self, *shape):
        return np.asarray(self.integers(*shape) / 2, "float32")

    def integers(self, *shape, dtype=None):
        """They are never 0, so that they can divide."""
        return np.asarray(self._values.choice([-5, -3, -2, -1, 1, 2, 3, 4, 7], shape)).astype(dtype or self.integer)

    def indices(self, size, *shape):
        return np.asarray(self._values.integers(0, size, shape), self.integer)

    def booleans(self, *shape):
        return np.asarray(self.indices(2, *shape), bool)

    def like(self, dtype):
        return self.booleans(*self.shape) if dtype == "bool" else self.integers(*self.shape, dtype=dtype)

    def narrower(self, shape=None):
        """Returns a shape that broadcasts to the given one."""
        shape = self.shape if shape is None else shape
        return [self.pick(size, size, 1) for size in shape[self.number(0, len(shape)) :]]

    def pair(self, dtype=None):
        """Returns two arrays that broadcast with each other."""
        dtype = dtype or self.pick("float32", self.integer)
        make = {"float32": self.floats, "bool": self.booleans}.get(dtype)
        return [make(*shape) if make else self.integers(*shape, dtype=dtype) for shape in self.shapes(2)]

    def shapes(self, count):
        return [self.narrower() for _ in range(count)]

    def along(self, *sizes):
        """Returns `shape` with other sizes in place of `axis`."""
        axis = self.axis % self.rank
        return [*self.shape[:axis], *sizes, *self.shape[axis + 1 :]]

    def joinable(self):
        return [self.floats(*self.along(size)) for size in self.sizes(self.number(2, 3))]

    def squeezable(self):
        return self.floats(*(1 if {at, at - self.rank} & {*self.axes} else size for at, size in enumerate(self.shape)))

    def reshaped(self):
        """Returns another shape with the elements of `shape`."""
        sizes = [self.shape[axis] for axis in self.order] + [1] * self.flag()
        return self.pick(sizes, [-1, *sizes[1:]], [*sizes[:-2], -1])

    def matrices(self, flip_left=False, flip_right=False):
        left, right = [self.a, self.b][:: -1 if flip_left else 1], [self.b, self.c][:: -1 if flip_right else 1]
        return [self.floats(*self.narrower(self.shape[:2]), *sizes) for sizes in (left, right)]

    def einsum(self):
        equation = self.pick("ab,bc->ac", "...ab,...bc->...ac", "abc,ce->abe", "ab,ab->", "abc->cb", "a,b->ba")
        terms = (term.replace("...", "e") for term in equation.split("->")[0].split(","))
        return [self.floats(*(getattr(self, label) for label in term)) for term in terms], equation

    def places(self, *leading):
        """Returns indices into the first axes of `x`."""
        return self.indices(min(self.shape), *leading, self.number(1, self.rank))

    def bounds(self, count):
        """Returns the starts, stops and strides of slices."""
        return self.sizes(count, -5, 3), self.sizes(count, -3, 6), [self.pick(1, 1, 2, 3, -1, -2) for _ in range(count)]

    def box(self):
        """Returns the starts and sizes of a part of `x`."""
        starts = [self.number(0, size - 1) for size in self.shape]
        return starts, [self.pick(-1, self.number(1, size - at)) for size, at in zip(self.shape, starts, strict=True)]

    def margins(self, count, most=2):
        return [self.sizes(2, 0, most) for _ in range(count)]

    def image(self, *channels):
        """Returns a batch of images with two spatial axes, and the channels last."""
        return self.floats(self.a, *self.sizes(2, 5, 9), *(channels or [self.c]))

    def planes(self, channels=None):
        """Returns a batch of images with two spatial axes, and the channels first."""
        return self.floats(self.a, channels or self.c, *self.sizes(2, 5, 9))
