"""What the figures for a target, and a model's companions, add."""

import json
import sys
from pathlib import Path

from benchmarks.harness import PEER_PYTHON, adds, at_most, modelgate, race, run_once
from benchmarks.weights import llama_shapes, write_sparse

TOKENS = 150_000
CONFIG = {"model_type": "llama", "hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32}
PARSE = "import json; json.load(open('whole/tokenizer.json', encoding='utf-8'))"


def releases(scratch):
    (scratch / "modelgate.yaml").write_text("extends: []\nrules: {config-mismatch: error}")
    for name in ("whole", "bare"):
        (scratch / name).mkdir()
        write_sparse(scratch / name / "model.safetensors", llama_shapes(32, 4096, 14336, TOKENS))
    (scratch / "whole/config.json").write_text(json.dumps(CONFIG))
    vocabulary = {f"Ġtoken{at}": at for at in range(TOKENS)}
    stored = {"model": {"vocab": vocabulary, "merges": [["Ġtok", token[4:]] for token in vocabulary]}}
    (scratch / "whole/tokenizer.json").write_text(json.dumps(stored, indent=2, ensure_ascii=False), encoding="utf-8")
    parsing = [sys.executable, "-c", PARSE], [sys.executable, "-c", "import json"]
    costs = race(modelgate("check", "whole"), modelgate("check", "bare"), *parsing, cwd=scratch, rounds=11)
    yield adds("check, with a config and 150,000 tokens", costs, 1.2, "`json.load` of the tokenizer")


def run(scratch):
    yield from releases(scratch)
    for kind in ("tflite", "onnx"):
        run_once([PEER_PYTHON, str(Path(__file__).with_name("models.py")), kind, f"m.{kind}", "8", "2000"], scratch)
    for model, flags in (("m.tflite", ("--target", "cortex-m4")), ("whole", ("--context", 8192))):
        costs = race(modelgate("inspect", model, *flags), modelgate("inspect", model), cwd=scratch, rounds=11)
        yield at_most(f"inspect {flags[0]}", *costs, 1.3, "without it")
    for model, rule, value in (
        ("m.tflite", "gpu-delegate", "warning"),
        ("m.tflite", "loads-on", "litert 1.4"),
        ("m.onnx", "loads-on", "onnxruntime 1.17"),
    ):
        for name, rules in (("with", {rule: value}), ("without", {})):
            (scratch / f"{name}.yaml").write_text(json.dumps({"extends": [], "rules": rules}))
        checks = (modelgate("check", model, "--config", f"{name}.yaml") for name in ("with", "without"))
        costs = race(*checks, modelgate("inspect", model), [sys.executable, "-c", "pass"], cwd=scratch, rounds=11)
        yield adds(f"{rule}: {value}, 2,000 operators", costs, 0.3, "`inspect`")
