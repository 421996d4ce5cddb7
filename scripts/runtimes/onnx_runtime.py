"""What a release of ONNX Runtime loads. `modelgate/formats/onnx/runtimes.py` says what each fact means."""

import itertools
import re
from collections import defaultdict
from functools import reduce
from operator import or_

import onnx
from onnx import helper

from modelgate.formats.common.flatbuffer import FlatBuffer
from modelgate.formats.onnx.runtimes import TYPES, kernel_of
from modelgate.formats.onnx.tensors import DTYPES
from modelgate.sources.files import MemoryFile

TABLE = "onnx/runtimes.json"
DOMAINS = ("", "ai.onnx.ml", "ai.onnx.training", "ai.onnx.preview.training", "com.microsoft")
CODES = {name: code for code, name in DTYPES.items()}
SPELT = {f"tensor({name.lower()})": DTYPES.get(code) for name, code in onnx.TensorProto.DataType.items()}
UNKNOWN = "is not a registered function/op|No Op registered"
REFUSED = rf"Could not find an implementation|MLDataType for|Type 'tensor.*of input.* is invalid|{UNKNOWN}"
FILLERS = {"INT": 1, "FLOAT": 1.0, "STRING": "a", "INTS": [1], "FLOATS": [1.0], "STRINGS": ["a"]}


def mask(spelt):
    containers = {"seq": "sequence", "map": "map", "opt": "optional"}
    names = {SPELT.get(each) or containers.get(each[:3]) for each in spelt}
    return sum(1 << at for at, name in enumerate(TYPES) if name in names)


def written(kernel):
    return " ".join(f"{','.join(places)}={types:x}" for places, types in sorted(kernel.items()))


def serialized(nodes, inputs, outputs, imports, ir_version):
    graph = helper.make_graph(nodes, "probe", inputs, outputs)
    opsets = [helper.make_opsetid(*each) for each in imports.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version).SerializeToString()


def plain(imports=(), ir_version=8):
    ports = ([helper.make_tensor_value_info(name, 1, [1])] for name in "xy")
    return serialized([helper.make_node("Neg", ["x"], ["y"])], *ports, {"": 13} | dict(imports), ir_version)


def facts(runtime, later):
    def accepted(models):
        return [number for number in range(1, 40) if not runtime.ask("load", models(number))]

    limits = {domain: max(accepted(lambda version, domain=domain: plain({domain: version}))) for domain in DOMAINS}
    ir_version = max(accepted(lambda version: plain(ir_version=version)))
    yield "ir", str(ir_version)
    yield "ort", FlatBuffer(MemoryFile("model.ort", runtime.ask("converted", plain()))).root().string(0)
    yield from ((f"opset {domain}", str(limit)) for domain, limit in limits.items() if limit < 39)
    prober, registry = Prober(runtime, limits, ir_version), runtime.ask("registry")
    yield from listed(prober, *registry) if registry else inherited(prober, later)


def listed(prober, definitions, kernels):
    by_operator = defaultdict(list)
    for domain, name, versions, types in kernels:
        by_operator[domain, name].append((versions, types))
    for definition in definitions:
        domain, name, since = definition["key"]
        if since > prober.limits.get(domain, since) or domain.startswith("com.ms.internal"):
            continue
        subject, formals = f"{domain}::{name}" if domain else name, definition["formals"]
        places = defaultdict(tuple)
        for side, listing in zip(("", ">"), formals, strict=True):
            for at, (own_name, variable, _) in enumerate(listing):
                for key in {own_name, variable}:
                    places[key] += (f"{side}{at}",)
        gives = " ".join(result(definition, each[1]) for each in formals[1])
        if not onnx.defs.has(name, domain):
            most = 9999 if any(each[2] == "Variadic" for each in formals[0]) else len(formals[0])
            yield subject, f"{since} takes {most} {' '.join(definition['attributes'])}"
        found = [
            {places[variable]: mask(allowed) for variable, allowed in types.items() if places.get(variable)}
            for (first, last), types in by_operator[domain, name]
            if first == since or first < since <= last < 2**31 - 1
        ]
        for opset, own in ({since: found} | dict(expanded(prober, definition, places, found))).items():
            yield subject, f"{opset} gives {gives}"
            yield from ((subject, f"{opset} kernel {written(each)}") for each in merged(own))


def result(definition, variable):
    """Says where an output gets its type: from an input, from the definition, or from neither."""
    inputs, allowed = [each[1] for each in definition["formals"][0]], definition["types"].get(variable, [variable])
    if len(allowed) == 1:
        return next((name for at, name in enumerate(TYPES) if mask(allowed) >> at & 1), "?")
    return str(inputs.index(variable)) if variable in inputs else "?"


def merged(kernels):
    """Joins the kernels that differ in one type variable alone."""
    for places in sorted({places for kernel in kernels for places in kernel}):
        joined = {}
        for kernel in kernels:
            rest = places in kernel, written({key: types for key, types in kernel.items() if key != places})
            earlier = joined.setdefault(rest, dict(kernel))
            if places in kernel:
                earlier[places] |= kernel[places]
        kernels = list(joined.values())
    return kernels


def expanded(prober, definition, places, kernels):
    """Yields the opset from which a function defines the operator, and its kernels with the types that this adds."""
    domain, name, since = definition["key"]
    schema = standard(name, since, domain)
    if not schema or not (schema.function_opset_versions or schema.context_dependent_function_opset_versions):
        return
    variable = next((each[1] for each in definition["formals"][0] if each[1] in definition["types"]), None)
    if variable is None:
        return
    own = places[variable]
    missing = mask(definition["types"][variable]) & ~reduce(or_, (kernel.get(own, 0) for kernel in kernels), 0)
    opset = max(since, min(schema.function_opset_versions or schema.context_dependent_function_opset_versions))
    if opset > prober.limits.get(domain, 1) or standard(name, opset, domain).since_version != schema.since_version:
        return
    loaded = [
        1 << at
        for at, dtype in enumerate(TYPES)
        if missing >> at & 1 and prober.takes(name, domain, opset, {own: dtype}, (None, 1, 2, 3, 4)) is not False
    ]
    yield opset, [*kernels, *([{own: sum(loaded)}] if loaded else [])]


def inherited(prober, later):
    """Yields those of a later release's facts that this one does not refute."""
    unknown, facts = set(), sorted((subject, *fact.split(" ", 2)) for subject, fact in later if " " in fact)
    for subject, since, kind, rest in sorted(facts, key=lambda fact: fact[2] != "kernel"):
        domain, _, name = subject.rpartition("::")
        if int(since) > prober.limits.get(domain, int(since)):
            continue
        if re.search(UNKNOWN, prober.complaint(name, domain, int(since), {}, None)):
            unknown.add((subject, since))
        if (subject, since) in unknown:
            continue
        if kind != "kernel":
            yield subject, f"{since} {kind} {rest}"
            continue
        kernel = kernel_of(rest)
        choices = {
            places: [each for at, each in enumerate(TYPES) if types >> at & 1] for places, types in kernel.items()
        }
        usual = {
            places: min(own, key=lambda each: (each != "float32", each != "int64"), default="float32")
            for places, own in choices.items()
        }
        kept = {
            places: sum(
                1 << TYPES.index(each)
                for each in own
                if prober.takes(name, domain, int(since), usual | {places: each}) is not False
            )
            for places, own in choices.items()
        }
        if all(kept.values()):
            yield subject, f"{since} kernel {written(kept)}"


def standard(name, version, domain):
    try:
        return onnx.defs.get_schema(name, version, domain)
    except onnx.defs.SchemaError:
        return None


class Prober:
    def __init__(self, runtime, limits, ir_version):
        self._runtime, self.limits, self._ir_version = runtime, limits, ir_version

    def takes(self, name, domain, opset, types, ranks=(None,)):
        """Returns None if the runtime only complains of something else, such as an attribute."""
        verdict = None
        for rank in ranks:
            if not (complaint := self.complaint(name, domain, opset, types, rank)):
                return True
            verdict = False if re.search(REFUSED, complaint) else verdict
        return verdict

    def complaint(self, name, domain, opset, types, rank):
        given, schema = (
            {place: dtype for places, dtype in types.items() for place in places},
            standard(name, opset, domain),
        )
        if not set(given.values()) <= set(CODES):
            return "not asked"
        inputs, attributes = [], {}
        formals = [each for each in schema.inputs if each.option != each.option.Optional] if schema else []
        # Of an operator that the standard lacks, only the inputs that come first and have a type here are known.
        for at in (
            range(len(formals)) if schema else itertools.takewhile(lambda at: str(at) in given, itertools.count())
        ):
            allowed = sorted(filter(None, map(SPELT.get, formals[at].types))) if schema else []
            dtype = given.get(str(at)) or min(
                allowed, key=lambda each: (each != "float32", each != "int64"), default="float32"
            )
            inputs.append(helper.make_tensor_value_info(f"x{at}", CODES[dtype], None if rank is None else [2] * rank))
        for key, attribute in schema.attributes.items() if schema else ():
            if key in ("to", "dtype") and ">0" in given and attribute.type.name == "INT":
                attributes[key] = CODES[given[">0"]]
            elif attribute.required and attribute.type.name in FILLERS:
                attributes[key] = FILLERS[attribute.type.name]
        outputs = [f"y{at}" for at in range(max(schema.min_output, 1) if schema else 1)]
        node = helper.make_node(name, [each.name for each in inputs], outputs, domain=domain, **attributes)
        imports = {"": self.limits[""], domain: opset}
        return self._runtime.ask(
            "load",
            serialized([node], inputs, [*map(helper.make_empty_tensor_value_info, outputs)], imports, self._ir_version),
        )
