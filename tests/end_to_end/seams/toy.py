"""A made-up format: a JSON graph in NAME.toy, and its weights in NAME.toy-weights beside it."""

import json
import math

import numpy as np

from modelgate.core.dialect import Dialect
from modelgate.core.errors import ReadError
from modelgate.core.facts import Fact
from modelgate.core.format import Format
from modelgate.core.model import Graph, Model, Op, Port, Tensor, Values, Weight
from modelgate.core.operators import OTHER, Operator
from modelgate.core.shape_rules import ShapeRules
from modelgate.formats.common.parsing import bytes_in_file, json_object
from modelgate.formats.reader import Layout, Reader
from tests.support import write


def save(path, types=("times", "squash"), width=3, value=1.0):
    write(f"{path}-weights", (value * np.arange(4 * width, dtype="float32")).tobytes())
    return write(path, "TOY" + json.dumps({"types": types, "width": width}))


class NoDetails:
    attributes = notes = {}


def read(tree, file, options):
    stored = json_object(file.path, "its graph", file.read(3, file.size - 3))
    if stored.keys() != {"types", "width"}:
        raise ReadError(file.path, "damaged: it has no graph")
    data, shape = tree.sibling(file.path, file.path.rpartition("/")[2] + "-weights"), (4, stored["width"])
    size = 4 * math.prod(shape)
    weight = Weight("w", "constant", "float32", shape, size // 4, size, Values(bytes_in_file(data, 0, size, "w")))
    ops = [
        Op(f"step{at}", kind, (f"t{at}", "w")[: 1 if at else 2], (f"t{at + 1}",), NoDetails)
        for at, kind in enumerate(stored["types"])
    ]
    tensors = {"t0": Tensor("t0", "float32", (2, 4)), "w": Tensor("w", "float32", shape, weight)}
    last = ops[-1].outputs[0]
    return Model(
        file.path,
        "toy",
        {each.path: each.size for each in (file, data)},
        (weight,),
        {"main": Graph("main", ops, tensors, ("t0",), (last,))},
        inputs=(Port("t0", "float32", (2, 4), tensor="t0"),),
        outputs=(Port(last, "float32", None, tensor=last),),
    )


class TwoFiles(Layout):
    def owner(self, tree, path):
        return path.removesuffix("-weights") if path.endswith((".toy", ".toy-weights")) else None


class ToyRules(ShapeRules):
    def infer(self, step, frame):
        return Fact((step.size(0, 0), step.size(1, 1))) if step.op.type == "times" else Fact(step[0].shape)


class ToyDialect(Dialect):
    operators = {"times": Operator("matrix_product", (1,)), "shout": OTHER.having("debug")}
    unlisted = OTHER

    def shape_rules(self):
        return ToyRules


def row(dialect=Dialect):
    formats = (Format("toy", dialect),)
    return Reader("Toy", formats, lambda file, head: head.startswith(b"TOY"), read, (".toy",), layout=TwoFiles())
