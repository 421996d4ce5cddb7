"""Rules against what a model stores or asks for, and never uses."""

from modelgate.analysis.graph import usage
from modelgate.analysis.weights import waste
from modelgate.core import display
from modelgate.core.options.kinds import BYTES, Option
from modelgate.rules.rule import Outcome, Problem, Target, rule
from modelgate.rules.wording import about_weight


@rule("unused-weights", Option("min-bytes", BYTES, "Pass over smaller weights.", default=0), needs="graph")
def unused_weights(target: Target, min_bytes: int) -> Outcome:
    """Flags weights that are stored and never used.

    ## Why
    They are downloaded and loaded for nothing, and often show that a layer was cut off by mistake.

    ## Fix
    Remove the layer before the export, or prune the graph to its outputs. The subject is the weight.

    A TensorFlow variable is unused if no signature needs it; being saved and restored is no use. Not flagged: scalars
    and short integer lists, which exporters leave everywhere; optimizer state, which has its own rule; and weights that
    only a subgraph or another weight's quantization uses.

    ```yaml
    rules:
      unused-weights: {min-bytes: 1 KB, ignore: ["aux_head/*"]}
    ```
    """
    model = target.model
    verdict = (
        "is used by no signature" if target.analysis.dialect.runs_on_demand and model.signatures else "is never used"
    )
    unused = sorted(waste.unused_weights(target.analysis, min_bytes), key=lambda weight: -weight.bytes)
    return (about_weight(w, verdict, (f"remove it to save {display.size(w.bytes)}",), w.bytes) for w in unused)


@rule("unused-inputs", needs="graph")
def unused_inputs(target: Target) -> Outcome:
    """Flags inputs that the model asks for and never uses.

    ## Why
    Callers must feed the input, and believe that it matters. An attention mask or a temperature that tracing turned
    into a constant is ignored without any error.

    ## Fix
    Connect the input, or take it out of the export. The inputs of every signature are looked at; the file name that a
    SavedModel's saver takes is not an input. The subject is the input.

    ```yaml
    rules:
      unused-inputs: {ignore: [token_type_ids]}
    ```
    """
    model = target.model
    interfaces = [(model.entry, model.inputs or ()), *((model.graphs[s.graph], s.inputs) for s in model.signatures)]
    names = dict.fromkeys(
        port.names[0]
        for graph, ports in interfaces
        for port in ports
        if graph and port.tensor is not None and not usage.is_input_used(target.analysis, graph, port.tensor)
    )
    advice = ("connect it, or take it out of the export",)
    return (Problem(f"input {display.shorten(name)} is never used", name, advice, series="inputs") for name in names)
