"""Write the tables of defaults and renamed keys in modelgate/releases/defaults, by asking the installed libraries.

    python scripts/update_defaults.py PYTHON_WITH_TRANSFORMERS_4

It needs transformers 5, torch, torchvision, diffusers, sentence-transformers and peft. The other Python needs
transformers 4, torch and pillow: it says which keys the older configs have, and what that version takes without them.
"""

import contextlib
import dataclasses
import inspect
import json
import os
import subprocess
import sys
import warnings
from copy import deepcopy
from pathlib import Path

# Some default configs would ask the Hub for their backbone's.
os.environ["HF_HUB_OFFLINE"] = "1"
sys.path.insert(0, str(Path(__file__).parent.parent))

import transformers

from modelgate.releases import defaults, harmless
from modelgate.releases.hub import config

FOLDER = Path(defaults.__file__).parent
# Values that no default has, so that they can be found again wherever a class puts them.
MARKS = {int: 12_288 + 96, float: 0.37}
ROPE_KEYS = {"rope_theta": 1.0, "partial_rotary_factor": 1.0}
# A tokenizer takes these even where their default is None.
OPTIONS = ("add_prefix_space", "strip_accents")
SPECIAL_TOKENS = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")


def as_json(value):
    return json.loads(json.dumps(value, default=lambda item: sorted(item) if isinstance(item, set) else str(item)))


def attempt(function, *arguments, **keywords):
    """Returns None for a class that cannot be built without further arguments or libraries."""
    with contextlib.suppress(Exception):
        return function(*arguments, **keywords)
    return None


def built(cls, **keywords):
    return attempt(lambda: as_json(cls(**keywords).to_dict())) or {}


def worth_keeping(values):
    kept = {key: value for key, value in values.items() if not harmless.is_incidental(key)}
    return {key: value for key, value in kept.items() if len(json.dumps(value)) < 200}


def declared(cls):
    """Returns the defaults in the signatures of a class and of its bases."""
    found = {}
    for base in reversed(cls.__mro__):
        for name, parameter in inspect.signature(base.__init__).parameters.items():
            if parameter.default is not parameter.empty:
                found[name] = parameter.default
    return found


def config_defaults(cls):
    """Returns a config's defaults, without those that it works out from its other keys, and the names of those."""
    stated, values, derived = declared(cls), {}, []
    inner = getattr(attempt(cls), "sub_configs", {})
    for key, value in built(cls).items():
        if key in inner or key == "model_type":
            continue
        if key == "rope_parameters" and value:
            values |= dict(defaults.flattened({key: value}))
        elif stated.get(key) is not None and isinstance(stated[key], int | float | str | list | tuple):
            values[key] = as_json(stated[key])
        elif value is None:
            values[key] = value
        else:
            derived.append(key)
    return worth_keeping(values), [key for key in derived if not harmless.is_incidental(key)]


def landings(cls, key, like):
    """Returns the other keys under which a class keeps the value that it is given for `key`."""
    mark = MARKS[type(like)]
    return [path for path, value in defaults.flattened(built(cls, **{key: mark})) if value == mark and path != key]


def config_classes():
    mapping = transformers.CONFIG_MAPPING
    return {name: cls for name in sorted(mapping.keys()) if (cls := attempt(mapping.__getitem__, name))}


def older_answers():
    """Runs under transformers 4."""
    configs = {name: config_defaults(cls)[0] for name, cls in config_classes().items()}
    common = worth_keeping(built(transformers.PretrainedConfig))
    processors = {name: worth_keeping(built(cls)) for name, cls in processor_classes().items()}
    saved = {name: attempt(lambda cls: cls().to_json_string(), cls) for name, cls in config_classes().items()}
    return {"configs": configs, "common": common, "processors": processors, "saved": saved}


def config_entry(cls, older, common):
    values, derived = config_defaults(cls)
    renamed = {alias: [key] for alias, key in cls.attribute_map.items() if alias != key}
    is_rotary = any(key.startswith("rope_parameters.") for key in values)
    for key, like in {**older, **(ROPE_KEYS if is_rotary else {})}.items():
        is_gone = key not in values and key not in derived and key not in common and key not in renamed
        if type(like) in MARKS and (is_gone or key in ROPE_KEYS):
            paths = [path for path in landings(cls, key, like) if not path.startswith("text_config.")]
            renamed |= {key: paths} if paths else {}
    if is_rotary:
        scaled = defaults.flattened(built(cls, rope_scaling={"rope_type": "linear", "factor": 3.7}))
        paths = [path.removesuffix(".factor") for path, value in scaled if value == 3.7]
        renamed["rope_scaling"] = [path for path in paths if path.startswith("rope_parameters")] or ["rope_parameters"]
    for key, value in older.items():
        if key in values and values[key] != value and key not in common:
            # The versions disagree, so an absent key has no one value.
            del values[key]
            derived.append(key)
        elif key not in renamed and key not in derived:
            values.setdefault(key, value)
    instance = attempt(cls)
    inner = {key: getattr(instance, key, None) for key in getattr(instance, "sub_configs", {})}
    return {
        "defaults": {
            key: value
            for key, value in values.items()
            if common.get(key, ...) != value and (key == "eos_token_id" or not harmless.is_harmless(key))
        },
        "derived": [key for key in derived if not harmless.is_harmless(key)],
        "renamed": renamed,
        "older": {key: older[key] for key in renamed if key in older and key not in cls.attribute_map},
        "nested": {key: own.model_type for key, own in inner.items() if getattr(own, "model_type", None)},
        "takes_flat_text": "text_config" in inner and "text_config.hidden_size" in landings(cls, "hidden_size", 1),
    }


def configs(older):
    common = {key: value for key, value in older["common"].items() if key != "model_type"}
    table = {name: config_entry(cls, older["configs"].get(name, {}), common) for name, cls in config_classes().items()}
    return {"": {"defaults": {key: value for key, value in common.items() if not harmless.is_harmless(key)}}, **table}


def with_rewrites(table, older):
    """Adds the values that transformers 5 replaces as it loads a config of version 4, each with its replacement."""
    for name, cls in config_classes().items():
        stored = json.loads(older["saved"].get(name) or "null")
        again = stored and attempt(
            lambda cls, stored: json.loads(cls(**stored).to_json_string()), cls, deepcopy(stored)
        )
        if again:
            before, after = (config.effective(own, name) for own in (stored, again))
            pairs = {key: [was.value, after[key].value] for key, was in before.items() if key in after}
            changed = {key: pair for key, pair in pairs.items() if pair[0] != pair[1] and not harmless.is_harmless(key)}
            table[name]["rewritten"] = worth_keeping(changed)
    return table


def classes_ending_in(module, *endings):
    names = (name for name in sorted(dir(module)) if name.endswith(endings) and not name.startswith(("Auto", "Base")))
    return {name: cls for name in names if inspect.isclass(cls := attempt(getattr, module, name))}


def processor_classes():
    return classes_ending_in(transformers, "ImageProcessor", "VideoProcessor", "FeatureExtractor")


def processors(older):
    from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES

    # By the model's type, the class for a config that names none.
    table = {
        "": {
            kind: min(filter(None, names.values()), default=None)
            for kind, names in IMAGE_PROCESSOR_MAPPING_NAMES.items()
        }
    }
    for name, cls in processor_classes().items():
        if not (values := worth_keeping(built(cls))):
            continue
        before = older["processors"].get(name, {})
        # A lone number stands for a square, or for the shorter edge.
        renamed = {key: landings(cls, key, 1) for key in ("size", "crop_size") if isinstance(values.get(key), dict)}
        renamed |= {key: landings(cls, key, 1) for key in ("max_size", "min_pixels", "max_pixels") if "size" in values}
        agreed = {key: value for key, value in (before | values).items() if before.get(key) in (None, value)}
        table[name] = {
            "defaults": {key: value for key, value in agreed.items() if not key.endswith("_type")},
            "renamed": {key: paths for key, paths in renamed.items() if paths},
        }
    return table


def wrapping(tokenizer):
    """Returns the special tokens that a tokenizer puts around one text and around two, by the names of their keys."""
    processor = json.loads(tokenizer.backend_tokenizer.to_str())["post_processor"] or {}
    if processor.get("type") == "RobertaProcessing":
        return ["cls_token A sep_token", "cls_token A sep_token sep_token B sep_token"]
    names = {str(getattr(tokenizer, key)): key for key in reversed(SPECIAL_TOKENS) if getattr(tokenizer, key)}
    names |= {str(getattr(tokenizer, key)): key for key in ("cls_token", "sep_token") if getattr(tokenizer, key)}
    forms = []
    for form in ("single", "pair"):
        pieces = [piece.get("SpecialToken") or piece["Sequence"] for piece in processor.get(form, ())]
        words = (names.get(piece["id"], piece["id"]) + ":1" * piece["type_id"] for piece in pieces)
        forms.append(" ".join(words))
    return forms if all(forms) else ["A", "A B:1"]


def tokenizers():
    from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

    table = {}
    for name, cls in classes_ending_in(transformers, "Tokenizer").items():
        stated = attempt(declared, cls) or {}
        values = {key: value for key, value in stated.items() if isinstance(value, str | int) or key in OPTIONS}
        entry = {"defaults": values | {"padding_side": attempt(getattr, cls, "padding_side") or "right"}}
        if (tokenizer := attempt(cls)) is not None and attempt(getattr, tokenizer, "backend_tokenizer") is not None:
            stored = json.loads(tokenizer.backend_tokenizer.to_str())
            model = {key: value for key, value in stored["model"].items() if value and key not in ("vocab", "merges")}
            entry["pipeline"] = {"normalizer": stored["normalizer"], "pre_tokenizer": stored["pre_tokenizer"]}
            entry |= {"model": model, "wrapping": wrapping(tokenizer)}
            entry["left_stripping"] = [token["content"] for token in stored["added_tokens"] if token["lstrip"]]
        table[name] = entry
    by_model_type = {kind: name.removesuffix("Fast") for kind, name in TOKENIZER_MAPPING_NAMES.items() if name}
    return {"": {kind: name for kind, name in sorted(by_model_type.items()) if name in table}, **table}


def from_signatures(classes):
    found = {name: attempt(inspect.signature, cls.__init__) for name, cls in classes.items()}
    table = {}
    for name, signature in found.items():
        parameters = signature.parameters.values() if signature else ()
        values = {item.name: as_json(item.default) for item in parameters if item.default is not item.empty}
        renamed = {old: [new] for old, new in getattr(classes[name], "config_key_renames", {}).items()}
        kept = {key: value for key, value in worth_keeping(values).items() if not harmless.is_harmless(key)}
        table[name] = {"defaults": kept, "renamed": renamed}
    return table


def diffusers_table():
    import diffusers

    kinds = (diffusers.ModelMixin, diffusers.SchedulerMixin)
    names = (name for name in sorted(dir(diffusers)) if "Pipeline" not in name and "Blocks" not in name)
    classes = {name: attempt(getattr, diffusers, name) for name in names}
    return from_signatures(
        {name: cls for name, cls in classes.items() if inspect.isclass(cls) and issubclass(cls, kinds)}
    )


def sentence_transformers_table():
    from sentence_transformers.sentence_transformer import modules

    classes = {name: cls for name, cls in sorted(vars(modules).items()) if hasattr(cls, "config_keys")}
    table = from_signatures(classes)
    for name, entry in table.items():
        entry["defaults"] = {key: value for key, value in entry["defaults"].items() if key in classes[name].config_keys}
    return table


def peft_table():
    import peft

    table = {}
    for kind, cls in sorted(peft.PEFT_TYPE_TO_CONFIG_MAPPING.items()):
        values = {}
        for field in dataclasses.fields(cls):
            value = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
            if value is not dataclasses.MISSING and field.name not in ("peft_type", "runtime_config"):
                values[field.name] = as_json(value)
        kept = {key: value for key, value in worth_keeping(values).items() if not harmless.is_harmless(key)}
        table[kind.value] = {"defaults": kept}
    return table


def write(name, table):
    """Writes a class to a line, without the parts that are empty."""
    entries = {key: {part: value for part, value in entry.items() if value} for key, entry in table.items()}
    lines = [f"{json.dumps(key)}:{json.dumps(entry, separators=(',', ':'))}" for key, entry in entries.items() if entry]
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"{name}: {len(lines)} classes")


def main():
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    if sys.argv[1:] == ["--answer"]:
        print(json.dumps(older_answers()))
        return
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    answer = subprocess.run([sys.argv[1], __file__, "--answer"], check=True, stdout=subprocess.PIPE)
    older = json.loads(answer.stdout.splitlines()[-1])
    # The second pass reads configs by the first one's table.
    write("configs", table := configs(older))
    write("configs", with_rewrites(table, older))
    write("processors", processors(older))
    write("tokenizers", tokenizers())
    write("diffusers", diffusers_table())
    write("sentence_transformers", sentence_transformers_table())
    write("peft", peft_table())


if __name__ == "__main__":
    main()
