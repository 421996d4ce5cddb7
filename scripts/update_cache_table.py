"""Hold modelgate's cache sizes against every architecture that transformers can build, and write which ones agree.

Each model is built from its default config on the meta device, and run on a few tokens. It needs torch and
transformers, and a few minutes.
"""

import contextlib
import json
import math
import warnings
from pathlib import Path

import torch
import torch.fx.experimental._config
import transformers
from transformers.core_model_loading import revert_weight_conversion
from transformers.modeling_outputs import BaseModelOutput
from transformers.models.auto import modeling_auto

from modelgate.core.model import Weight
from modelgate.releases.hub import cache, tower

TARGET = Path(cache.__file__).with_name("caches.json")
TASKS = ("CAUSAL_LM", "SEQ_TO_SEQ_CAUSAL_LM", "IMAGE_TEXT_TO_TEXT", "SPEECH_SEQ_2_SEQ", "MULTIMODAL_LM")
# Options that change the cache, and that are off by default.
VARIANTS = [("gemma4_text", "Gemma4ForCausalLM", {"attention_k_eq_v": True, "num_global_key_value_heads": 2})]
# Some default configs leave these empty, and cannot be built or run so.
FILLERS = {"head_dim": 128, "num_key_value_heads": 8, "num_experts_per_tok": 2, "n_routed_experts": 4}
FILLERS |= {"n_shared_experts": 1, "vocabulary_map": {}}
TOKENS = 12


def allow_data_dependent_code():
    """A tensor on the meta device has no values, so every test of one fails and every count is zero."""
    torch.fx.experimental._config.meta_nonzero_assume_all_nonzero = True
    for name, answer in (("__bool__", False), ("item", 0)):
        real = getattr(torch.Tensor, name)
        setattr(torch.Tensor, name, lambda tensor, real=real, answer=answer: answer if tensor.is_meta else real(tensor))


def build(class_name, options, fill):
    model_class = getattr(transformers, class_name)
    config = model_class.config_class(**options)
    text = config.get_text_config()
    for key in (key for key in FILLERS if fill and getattr(text, key, 0) is None):
        setattr(text, key, FILLERS[key])
    if class_name.endswith(("ForCausalLM", "LMHeadModel")) and getattr(config, "is_decoder", None) is False:
        config.is_decoder = True
    config.architectures = [class_name]
    with torch.device("meta"):
        model = model_class(config).eval().to(torch.bfloat16)
    with contextlib.suppress(Exception):
        model.set_experts_implementation("batched_mm")
    return model


def real_layers(model):
    """Returns the values for each token and the window of each layer, or None if a layer keeps other state too."""
    ids = torch.zeros(1, TOKENS, dtype=torch.long, device="meta")
    arguments = {"input_ids": ids}
    if getattr(model.config, "is_encoder_decoder", False):
        decoder = model.get_decoder().config
        width = getattr(decoder, "cross_attention_hidden_size", None) or decoder.hidden_size
        source = BaseModelOutput(torch.zeros(1, TOKENS, width, device="meta", dtype=torch.bfloat16))
        source.attention_mask = None
        arguments = {"decoder_input_ids": ids, "encoder_outputs": source}
    with torch.no_grad():
        kept = getattr(model(**arguments, use_cache=True), "past_key_values", None)
    parts = (
        [kept.self_attention_cache, kept.cross_attention_cache] if hasattr(kept, "cross_attention_cache") else [kept]
    )
    found = []
    for layer in (layer for part in parts if part is not None for layer in part.layers):
        held = {name: value for name, value in vars(layer).items() if holds_values(value)}
        if held.keys() - {"keys", "values"}:
            return None
        window = layer.sliding_window if getattr(layer, "is_sliding", False) else None
        found.append((sum(tensor.numel() // tensor.shape[-2] for tensor in held.values()), window))
    return found


def holds_values(value):
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    return any(isinstance(item, torch.Tensor) and item.numel() > 1 for item in items)


def agrees(model, real):
    """Says whether modelgate is exact or says that it is not: with the weights, with them packed, and without them."""
    config = json.loads(model.config.to_json_string())
    shapes = {name: tuple(each.shape) for name, each in revert_weight_conversion(model, model.state_dict()).items()}
    weights = {
        name: Weight(name, "variable", "int8", shape, math.prod(shape), 0, None) for name, shape in shapes.items()
    }
    packed = config | {"quantization_config": {"quant_method": "awq"}}

    def size(layers, tokens):
        return sum(values * min(tokens, window or tokens) for values, window in layers)

    for own_config, own_weights in ((config, weights), (packed, weights), (config, {})):
        ours = cache.estimate(own_config, tower.towers(own_config, own_weights)[0]).cache
        if not ours.unmeasured and (real is None or any(size(ours.layers, n) != size(real, n) for n in (16, 10**6))):
            return False
    return True


def verdicts():
    """Yields each model type with whether it agrees. One that cannot be run yields None."""
    tables = (getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES") for task in TASKS)
    classes = {(kind, name if isinstance(name, str) else name[0]) for table in tables for kind, name in table.items()}
    for kind, class_name, options in (*((*pair, {}) for pair in sorted(classes)), *VARIANTS):
        verdict, kinds = None, {kind}
        for fill in (False, True):
            with contextlib.suppress(Exception):
                model = build(class_name, options, fill)
                verdict = agrees(model, real_layers(model))
                kinds |= {model.config.get_text_config().model_type} if verdict else set()
                break
        if not verdict:
            print(class_name, "cannot be run" if verdict is None else "differs", flush=True)
        yield from ((each, verdict) for each in kinds)


def main():
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    allow_data_dependent_code()
    found = {}
    for kind, verdict in verdicts():
        found.setdefault(kind, set()).add(verdict)
    table = {
        "source": f"transformers {transformers.__version__}",
        "exact": sorted(kind for kind, own in found.items() if True in own and False not in own),
        "inexact": sorted(kind for kind, own in found.items() if False in own),
        "not_run": sorted(kind for kind, own in found.items() if own == {None}),
    }
    TARGET.write_text(json.dumps(table, indent=0) + "\n")


if __name__ == "__main__":
    main()
