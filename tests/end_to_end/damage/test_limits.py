"""Past a limit, a clear refusal in little memory. Each case runs in a process of its own, capped at 1 GB."""

import json
import subprocess
import sys

import pytest

from benchmarks import oversized
from tests.support import write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's memory")
# It waits for 8 seconds. tests/formats/keras/test_model.py has the same with less.
CASES = [each for each in oversized.CASES if each != "HDF5, seconds"]


def capped(*arguments):
    command = oversized.capped([sys.executable, "-m", "modelgate", *arguments])
    # The timeout only turns a hang into a failure.
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_a_file_past_a_limit_is_refused(project, case):
    make, cause = oversized.CASES[case]
    done = capped(*make())
    assert done.returncode == (1 if case.startswith("companion") else 2), done.stderr
    assert done.stderr.count("\n") <= 1
    assert cause in done.stdout + done.stderr
    assert any(each.name in done.stdout + done.stderr for each in project.iterdir())


def test_a_huge_constant_of_one_value_is_never_expanded(project):
    tensor = "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 1000000 } dim { size: 1000000 } } float_val: nan }"
    nodes = [f'node {{ name: "{name}" op: "Const" attr {{ key: "value" value {{ {tensor} }} }} }}' for name in "ab"]
    write("g.pbtxt", "".join(nodes) + 'node { name: "y" op: "AddV2" input: "a" input: "b" }')
    write("modelgate.yaml", "extends: [strict]\nrules: {max-flops: 1}")
    (model,) = json.loads(capped("check", "--format", "json").stdout)["models"]
    assert (model["metrics"]["params"], model["metrics"]["flops"]) == (2 * 10**12, 10**12)
    assert {"non-finite-weights", "max-flops"} <= {finding["rule"] for finding in model["findings"]}
    assert [capped(command, "g.pbtxt").returncode for command in ("summarize", "advise")] == [0, 0]
    assert capped("diff", "g.pbtxt", "g.pbtxt").returncode == 0
