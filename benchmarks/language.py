"""What a changed tokenizer of 150,000 tokens adds to a check, and what an unchanged one does."""

import json
import random
import sys

import numpy as np

from benchmarks import harness
from benchmarks.models import write_safetensors
from modelgate.core.language import byte_characters

TOKENS = 150_000
WITH_TOKENIZERS = (
    "import sys, tokenizers\n"
    "for folder in sys.argv[1:]:\n"
    "    tokenizer = tokenizers.Tokenizer.from_file(folder + '/tokenizer.json')\n"
    "    tokenizer.compile() if hasattr(tokenizer, 'compile') else None"
)
WITH_TRANSFORMERS = (
    "import sys, transformers\nfor folder in sys.argv[1:]: transformers.AutoTokenizer.from_pretrained(folder)"
)


def byte_pairs():
    """Grows a vocabulary as training does: each token joins two earlier ones, mostly short and of letters."""
    tokens, merges, chance = list(byte_characters().values()), [], random.Random(0)
    ids = {token: at for at, token in enumerate(tokens)}
    parts = [token for token in tokens if token.isascii() and token.isalpha()]
    while len(ids) < TOKENS:
        left, right = (parts[int(len(parts) * chance.random() ** 6)] for _ in range(2))
        if left + right not in ids and len(left + right) < 16:
            ids[left + right] = len(ids)
            merges.append([left, right])
            parts.append(left + right)
    return {"type": "BPE", "vocab": ids, "merges": merges}


def release(folder, model, normalizer=None, **settings):
    folder.mkdir()
    splitter = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    files = {
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [],
            "normalizer": normalizer,
            "pre_tokenizer": splitter,
            "model": model,
        },
        "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast"},
        "config.json": {"model_type": "llama", "vocab_size": TOKENS, "hidden_size": 32, **settings},
    }
    for name, stored in files.items():
        (folder / name).write_text(json.dumps(stored, indent=2, ensure_ascii=False), encoding="utf-8")
    table = {"model.embed_tokens.weight": (TOKENS, 32)}
    write_safetensors(folder / "model.safetensors", table, lambda at: np.ones((TOKENS, 32), "float32"))


def run(scratch):
    model = byte_pairs()
    release(scratch / "old", model)
    release(scratch / "same", model, use_cache=False)
    release(scratch / "new", model, {"type": "Lowercase"})
    changed, unchanged = (harness.modelgate("check", name, "--against", "old") for name in ("new", "same"))
    loading, starting = ([sys.executable, "-c", WITH_TOKENIZERS, *folders] for folders in (("old", "new"), ()))
    peer = harness.python(WITH_TRANSFORMERS, "old", "new")
    costs = harness.race(changed, unchanged, loading, starting, peer, cwd=scratch, allowed=(0, 1), rounds=3)
    assert "tokenizer ids changed" in costs[0].output
    case = "`check --against`, a changed tokenizer of 150,000 tokens"
    yield harness.adds(case, costs[:4], 1.5, "loading both with `tokenizers`")
    yield harness.faster(case, costs[0], costs[4], 4, "loading both with transformers")
