"""Rules on what a model's metadata must say, and on what it must not leak."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from modelgate.analysis.analysis import Analysis
from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.options import globs
from modelgate.core.options.kinds import NAME_GLOBS, Option, map_of
from modelgate.core.options.looser import if_fewer_required
from modelgate.core.secrets import has_secret, masked
from modelgate.rules.rule import Outcome, Problem, Target, rule

_MARKS = ("/home/", "Users", "/root/")
# A URL is matched first, so that its path is passed over.
_HOME = (
    r"(?:https?|ftp|s3|gs)://[^\s\"']*"
    r"|(?P<windows>[A-Za-z]:(?:\\{1,4}|/)Users(?:\\{1,4}|/)[^\\/\"'<>|:*?\x00-\x1f]{1,64}(?=[\\/]))"
    r"|(?<![\w.~-])(?:/[\w.-]{1,64}){0,4}?(?P<posix>/(?:home|Users)/\w[\w.@-]{0,63})"
    r"|(?<![\w.~-])(?P<root>/root)/"
)
_NOBODY = ("/Shared", "\\Public", "\\Default")
_SHOWN = 100
_LAMBDA_ADVICE = "a Lambda layer stores the path of its source: use a layer class instead"
_PREFIXES = ("", "general.", "model_", "modelspec.")


def _texts(target: Target) -> Iterator[tuple[str, str]]:
    """Yields the location and the text of each piece of free text in a model."""
    yield from ((f"metadata {key}", text) for key, text in target.model.metadata.items())
    yield from ((f"operators' {key}", masked(text, key)) for key, text in target.analysis.once(_notes))


def _notes(analysis: Analysis) -> Iterable[tuple[str, str]]:
    """Returns the key and the text of each distinct note on an operator."""
    graphs = analysis.model.graphs.values() if analysis.dialect.has_notes else ()
    return dict.fromkeys(item for graph in graphs for op in graph.ops for item in op.details.notes.items())


@rule("leaked-secrets", is_never_ignored_by_init=True)
def leaked_secrets(target: Target) -> Outcome:
    """Flags a token, a key or a password in a model's metadata or in a file that describes it.

    ## Why
    Trainers save their arguments with the model, an access token among them. Whoever gets the model gets the token.

    ## Fix
    Revoke the secret, take it out, and save the model again. The subject is the place. modelgate masks these in all
    that it prints and saves, whether or not this rule is on.

    It knows the tokens of the usual services by their shape, a value by a key such as `api_key` or `password`, and a
    URL's password or signature. It searches metadata, operators' notes, the strings of a PyTorch pickle, and companions
    other than vocabularies. `eos_token` and its kin are no secrets.

    ```yaml
    rules:
      leaked-secrets: error
    ```
    """
    analysis = target.analysis
    in_notes = (f"operators' {key}" for key, text in analysis.once(_notes) if has_secret(text, key))
    in_files = (place for description in analysis.descriptions for place in description.secrets())
    for place in dict.fromkeys((*target.model.secrets, *in_notes, *in_files)):
        message = f"{display.shorten(place)} holds a token or a password, which the model is about to publish"
        yield Problem(message, place, ("revoke it, take it out, and save the model again",), series="secrets")


@rule("leaked-paths")
def leaked_paths(target: Target) -> Outcome:
    """Flags the author's home folder in doc strings, metadata and Keras `Lambda` layers.

    ## Why
    Exporters record stack traces and file names. They publish a user name and the layout of a private project, and
    make the file differ from one machine to the next.

    ## Fix
    Clear the text before release: in ONNX, each node's `doc_string` and `metadata_props`. Or export from a neutral
    folder. The subject is the home folder, on Linux, macOS or Windows. Paths in URLs and outside home folders pass.
    Of a pickle's strings, the first 100 absolute paths are searched. Tensor names and string constants are not.

    ```yaml
    rules:
      leaked-paths: {ignore: [/home/runner]}  # the CI machine's
    ```
    """
    places: dict[str, dict[str, None]] = {}
    examples: dict[str, str] = {}
    for place, text in dict.fromkeys(found for found in _texts(target) if any(m in found[1] for m in _MARKS)):
        for match in re.finditer(_HOME, text):
            home = re.sub(r"\\+", r"\\", match[match.lastgroup]) if match.lastgroup else None
            if home and not home.endswith(_NOBODY):
                places.setdefault(home, {})[place] = None
                if home not in examples:
                    examples[home] = re.split(r"[\"'\x00-\x1f]", text[match.start() : match.start() + _SHOWN])[0]
    for home, found in sorted(places.items()):
        advice = _LAMBDA_ADVICE if "metadata lambda_sources" in found else "clear that text before release"
        details = (f"such as: {examples[home]}", advice)
        yield Problem(f"{home} appears in {display.listing(list(found))}", home, details)


@rule(
    "required-metadata",
    Option(
        "keys",
        NAME_GLOBS.looser_by(if_fewer_required),
        "Each must have a value. Unless this or `values` is given, version and license.",
    ),
    Option("values", map_of(NAME_GLOBS, "globs by key"), "Keys whose value must match a glob, or one of several."),
)
def required_metadata(
    target: Target, keys: Sequence[str] | None, values: Mapping[str, Sequence[str]] | None
) -> Outcome:
    """Requires metadata keys, such as a version and a license.

    ## Why
    A model file gets copied away from its repository. What it does not say about itself is lost.

    ## Fix
    Write the key at export. Letter case does not matter, an empty value counts as none, and a key is also found under
    each format's usual prefix: `version` matches ONNX's `model_version` and GGUF's `general.version`. TensorFlow and
    PyTorch files have no place for metadata. The subject is the key.

    ```yaml
    rules:
      required-metadata: {keys: [version, git_commit], values: {license: [apache-2.0, mit]}}
    ```
    """
    model, how_to_add = target.model, target.analysis.format.remedies.add_metadata
    if how_to_add is None:
        raise NotApplicableError(f"{target.a_file} has no place for metadata")
    present = [key for key, value in model.metadata.items() if value.strip()]
    spellings = {_plain(key).removeprefix(prefix): key for key in present for prefix in _PREFIXES}
    values = values or {}
    for key in dict.fromkeys((*(keys if keys is not None else () if values else ("version", "license")), *values)):
        found = sorted({model.metadata[spellings[match]].strip() for match in globs.select({*spellings}, _plain(key))})
        wanted = [glob.lower() for glob in values.get(key, "*")]
        if not found:
            details = (f"its keys: {display.listing(present, 6) or 'none'}", how_to_add)
            yield Problem(f"missing metadata {key}", key, details)
        elif key in values and not any(globs.matches_any(value.lower(), wanted) for value in found):
            yield Problem(f"metadata {key} is {display.shorten(found[0])}, and not {' or '.join(values[key])}", key)


def _plain(key: str) -> str:
    return key.lower().replace("licence", "license")
