"""Profiles take time in proportion to the graph, even when it is one chain of 100,000 operators."""

from onnx import TensorProto, helper

from benchmarks.harness import at_most, modelgate, race


def write_chain(path, length):
    nodes = [helper.make_node("Add", [f"t{n}", "t0"], [f"t{n + 1}"], f"/b{n // 100}/l{n}/Add") for n in range(length)]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4])] for name in ("t0", f"t{length}")]
    path.write_bytes(helper.make_model(helper.make_graph(nodes, "chain", *ends)).SerializeToString())
    return path


def run(scratch):
    short, long = (write_chain(scratch / f"{length}.onnx", length) for length in (25_000, 100_000))
    for view in ("graph", "scope"):
        small, large = race(*(modelgate("profile", path, "--view", view) for path in (short, long)))
        yield at_most(f"`profile --view {view}`, 100,000 operators", large, small, 6, "25,000 operators")
