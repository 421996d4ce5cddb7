import pytest

from tests.formats.tflite.kernels import REFUSED, kernel
from tests.rules.linting import findings, subjects

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize("name", REFUSED)
def test_it_refuses_what_tensorflow_does(run, name):
    assert sorted(subjects(run, kernel(name), "gpu-delegate")) == REFUSED[name]


def test_a_finding_has_the_partitions_and_the_rules_release(run):
    (found,) = findings(run, kernel("class_float32.tflite"), "gpu-delegate")
    assert found["message"].startswith("ARG_MAX is refused (1 use): ")
    assert "0 partitions for the GPU" in found["details"][1] and "2.17.1" in found["details"][1]
