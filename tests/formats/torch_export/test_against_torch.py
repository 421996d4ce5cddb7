"""Programs that only PyTorch itself can write."""

import pytest

import modelgate

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("project")]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def export(torch, last=lambda x: x):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.dense = torch.nn.Linear(4, 4)

        def forward(self, x):
            return last(last(self.dense(x)))

    return torch.export.export(Net(), (torch.randn(4, 4),))


def test_an_operator_with_effects_reads_as_itself(torch, check):
    torch.export.save(export(torch, torch.linalg.inv).run_decompositions(), "m.pt2")
    result = modelgate.inspect("m.pt2")
    assert (result.metrics["params"], result.metrics["macs"], result.incomplete) == (20, 64, {})
    assert (len(result.inputs), len(result.outputs), result.op_counts["aten._linalg_check_errors.default"]) == (1, 1, 2)
    assert not check().findings


def test_a_print_is_found_inside_its_wrapper(torch, check):
    torch.export.save(export(torch, lambda x: (torch.ops.aten._print("x"), x)[1]).run_decompositions(), "m.pt2")
    assert [finding["rule"] for finding in check().findings] == ["debug-ops"]


@pytest.mark.parametrize("kind", ["meta", "fake"])
def test_weights_without_values_are_incomplete(torch, kind):
    with torch.device("meta") if kind == "meta" else torch._subclasses.FakeTensorMode():
        program = export(torch)
    torch.export.save(program, "m.pt2")
    result = modelgate.inspect("m.pt2")
    assert (result.metrics["params"], result.metrics["macs"]) == (20, 64)
    assert "no values for dense.weight, dense.bias" in result.incomplete["params"]
