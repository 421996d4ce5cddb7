"""A small chat model with a byte-level tokenizer, as a folder and as a GGUF file."""

import json
from pathlib import Path

import gguf
import numpy as np

from modelgate.core.language import byte_characters
from tests.analysis.compare.models import safetensors, values
from tests.support import write

SPECIAL = ["<s>", "</s>", "<|turn|>", "<|done|>", "<|reserved_0|>"]
MERGES = ["H e", "l l", "He ll", "q z", "2 0", "20 2", "202 4"]
TOKENS = [*byte_characters().values(), *(merge.replace(" ", "") for merge in MERGES), *SPECIAL]
IDS = {token: at for at, token in enumerate(TOKENS)}
ROWS = len(TOKENS) + 4
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}<|done|>{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
FILES = {
    "config.json": {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "transformers_version": "4.57.1",
        "vocab_size": ROWS,
        "hidden_size": 8,
        "num_attention_heads": 2,
        "max_position_embeddings": 64,
        "rope_theta": 500_000.0,
        "tie_word_embeddings": True,
        "eos_token_id": IDS["<|done|>"],
    },
    "generation_config.json": {"eos_token_id": IDS["<|done|>"], "temperature": 0.7},
    "tokenizer_config.json": {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": "<s>",
        "eos_token": "<|done|>",
    },
}


def added(token, token_id):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": token_id, "content": token, **flags, "special": True}


def tokenizer_json(tokens=TOKENS, merges=MERGES, special=SPECIAL, **changes):
    ids = {token: at for at, token in enumerate(tokens)}
    model = {"type": "BPE", "vocab": {token: ids[token] for token in tokens if token not in special}, "merges": merges}
    splitter = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    entries = [added(token, ids[token]) for token in special]
    return {"version": "1.0", "added_tokens": entries, "pre_tokenizer": splitter, "model": model, **changes}


def save(name, stored, folder="llm"):
    return write(f"{folder}/{name}", json.dumps(stored))


def edit(name, *dropped, folder="llm", **changes):
    stored = json.loads(Path(folder, name).read_text())
    save(name, {key: value for key, value in stored.items() if key not in dropped} | changes, folder)


def remove(*names, folder="llm"):
    for name in names:
        Path(folder, name).unlink()


def weights(folder="llm", seed=0, dtype="float32"):
    table = values(seed, ROWS, 8).astype(dtype)
    return safetensors(f"{folder}/model.safetensors", {"model.embed_tokens.weight": table})


def chat_model(folder="llm"):
    for name, stored in (FILES | {"tokenizer.json": tokenizer_json()}).items():
        save(name, stored, folder)
    write(f"{folder}/chat_template.jinja", TEMPLATE)
    return weights(folder)


def chat_gguf(tokens=TOKENS, control=SPECIAL, **changes):
    """A key that is given as None is left out."""
    keys = {
        "llama.block_count": 1,
        "llama.context_length": 64,
        "llama.embedding_length": 8,
        "llama.attention.head_count": 2,
        "llama.attention.layer_norm_rms_epsilon": 1e-6,
        "llama.rope.freq_base": 500_000.0,
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.bos_token_id": IDS["<s>"],
        "tokenizer.ggml.eos_token_id": IDS["<|done|>"],
        "tokenizer.chat_template": TEMPLATE,
    }
    writer = gguf.GGUFWriter("chat.gguf", "llama")
    adders = {int: writer.add_uint32, float: writer.add_float32, str: writer.add_string, bool: writer.add_bool}
    for key, value in (keys | changes).items():
        if value is not None:
            adders[type(value)](key, value)
    padded = [*tokens, *(f"[PAD{at}]" for at in range(len(tokens), ROWS))]
    writer.add_token_list(padded)
    writer.add_token_types([3 if token in control else 1 for token in padded])
    writer.add_token_merges(MERGES)
    writer.add_tensor("token_embd.weight", np.ones((ROWS, 8), "float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path("chat.gguf")


def said(done):
    """Each finding as its severity, its rule and its subject."""
    return sorted(f"{found['severity']} {found['rule']} {found['subject']}" for found in done.findings)


def words(done):
    return " ".join(" ".join([found["message"], *found["details"]]) for found in done.findings)
