import os
import subprocess
import sys

import pytest

from tests.support import ROOT, copy, copy_source, write


def data_files(package):
    return {p.relative_to(package) for p in package.rglob("*") if p.is_file() and "__pycache__" not in p.parts}


@pytest.mark.slow
def test_the_wheel_has_every_file_and_runs_the_gate_with_its_packs(project, tmp_path):
    site = tmp_path / "site"
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", site, copy_source(tmp_path / "source")]
    subprocess.run([sys.executable, *install], check=True)
    assert data_files(site / "modelgate") == data_files(tmp_path / "source/modelgate")
    assert data_files(site / "modelgate_rules") == data_files(ROOT / "rules")

    copy("core/signatures.tflite", "m.tflite")
    write("modelgate.yaml", "extends: [mobile]")
    code = "import modelgate as m; print(m.__file__, [f.rule for f in m.check().models[0].findings])"
    environment = os.environ | {"PYTHONPATH": str(site)}
    said = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True).stdout
    assert said.startswith(str(site))
    assert "flex-ops" in said


@pytest.mark.frameworks
def test_it_shares_a_process_with_tensorflow():
    tensorflow = pytest.importorskip("tensorflow")
    import modelgate

    path = str(ROOT / "tests/fixtures/core/ranker")
    kernel = next(weight for weight in modelgate.inspect(path).weights if weight.name == "dense/kernel")
    assert kernel.shape == tuple(tensorflow.saved_model.load(path).kernel.shape)
