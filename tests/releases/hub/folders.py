"""A small decoder, as transformers and llama.cpp save one."""

import json
from pathlib import Path

import gguf
import numpy as np

from tests.analysis.compare.models import safetensors, values
from tests.support import write

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "dtype": "float32",
    "vocab_size": 10,
    "hidden_size": 8,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "tie_word_embeddings": False,
    "eos_token_id": 2,
}
LAYER = {"self_attn.q_proj": (8, 8), "self_attn.k_proj": (4, 8), "self_attn.v_proj": (4, 8), "input_layernorm": (8,)}
SHAPES = {
    "model.embed_tokens.weight": (10, 8),
    **{f"model.layers.{at}.{name}.weight": shape for at in range(2) for name, shape in LAYER.items()},
    "lm_head.weight": (10, 8),
}
MODEL = "llm/model.safetensors"


def save_json(name, stored):
    return write(f"llm/{name}", json.dumps(stored, indent=2))


def tokenizer(tokens="abcdefghij"):
    return save_json("tokenizer.json", {"model": {"vocab": {token: at for at, token in enumerate(tokens)}}})


def release(shapes=SHAPES, **changes):
    save_json("config.json", CONFIG | changes)
    return safetensors(MODEL, {name: values(name, *shape) for name, shape in shapes.items()})


def gguf_file(tokens="abcdefghij", template="{{ messages }}", **changes):
    writer = gguf.GGUFWriter("m.gguf", "llama")
    keys = {"block_count": 2, "context_length": 512, "embedding_length": 8, "attention.head_count": 4}
    for key, value in (keys | {"attention.head_count_kv": 2} | changes).items():
        writer.add_uint32(f"llama.{key}", value)
    writer.add_token_list(list(tokens))
    writer.add_chat_template(template)
    for name, rows in (("token_embd", 10), ("blk.0.attn_k", 4), ("blk.1.attn_k", 4)):
        writer.add_tensor(f"{name}.weight", np.ones((rows, 8), "float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path("m.gguf")
