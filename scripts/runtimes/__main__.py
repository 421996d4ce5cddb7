"""Ask real runtimes what they load, and add their answers to the tables of `loads-on`.

    python -m scripts.runtimes onnxruntime==1.33.0 ai-edge-litert==2.5.0 tensorflow-cpu==2.23.0

Each release is installed into a temporary folder. Where one has no wheel for this Python, give another with --python.
ONNX Runtime before 1.17 cannot list its kernels, and is asked for those of the next release that the table has.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.runtimes import onnx_runtime, tflite
from scripts.runtimes.asking import Runtime

FORMATS = Path(__file__).parents[2] / "modelgate/formats"
# By package: the family, what asks it, and the first release that works with NumPy 2.
PACKAGES = {
    "onnxruntime": ("onnxruntime", onnx_runtime, (1, 19)),
    "tflite-runtime": ("tflite", tflite, (3,)),
    "tensorflow-cpu": ("tflite", tflite, (2, 18)),
    "ai-edge-litert": ("litert", tflite, (1, 1)),
}


def numbers(version):
    return tuple(map(int, version.split(".")))


def order(release):
    family, version = release.split()
    return family == "litert", numbers(version)


def load(path):
    """Returns each release's facts. A fact is a subject and something that holds of it."""
    table = json.loads(path.read_bytes()) if path.exists() else {"releases": [], "facts": {}}
    rows = [(subject, fact, mask) for subject, facts in table["facts"].items() for fact, mask in facts.items()]
    return {
        release: {(subject, fact) for subject, fact, mask in rows if mask >> at & 1}
        for at, release in enumerate(table["releases"])
    }


def save(path, known):
    """Each fact stands once, with a bit for each release that it holds of."""
    releases, facts = sorted(known, key=order), {}
    for at, release in enumerate(releases):
        for subject, fact in known[release]:
            facts.setdefault(subject, {})[fact] = facts.get(subject, {}).get(fact, 0) | 1 << at
    lines = (f"{json.dumps(key)}:{json.dumps(facts[key], sort_keys=True, separators=',:')}" for key in sorted(facts))
    path.write_text(f'{{"releases": {json.dumps(releases)},\n"facts": {{\n' + ",\n".join(lines) + "\n}}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("releases", nargs="+", metavar="PACKAGE==VERSION")
    parser.add_argument("--python", default=sys.executable)
    arguments = parser.parse_args()
    for requirement in arguments.releases:
        package, version = requirement.split("==")
        (family, asker, takes_numpy_2), release = PACKAGES[package], f"{PACKAGES[package][0]} {version}"
        with tempfile.TemporaryDirectory() as folder:
            pins = ["numpy<2"] if numbers(version) < takes_numpy_2 else []
            install = [arguments.python, "-m", "pip", "install", "--quiet", "--no-compile", "--target", folder]
            subprocess.run([*install, requirement, *pins], check=True)
            known = load(path := FORMATS / asker.TABLE)
            later = min((each for each in known if order(each) > order(release)), key=order, default=None)
            with Runtime(arguments.python, folder, package) as runtime:
                known[release] = set(asker.facts(runtime, known.get(later)))
            save(path, known)
        print(f"{family} {version}: {len(known[release])} facts", flush=True)


main()
