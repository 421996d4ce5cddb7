"""Many models, many files and many tensors, with a config and the default pack."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.gate import CONFIG, SMALL
from benchmarks.harness import at_most, memory, modelgate, race
from benchmarks.models import write_safetensors

ROUNDS = min(harness.ROUNDS, 3)


def run(scratch):
    yield from entries(scratch)
    yield from exceptions(scratch)
    yield from other_files(scratch / "monorepo")
    yield from tensors(scratch / "tensors")


def entries(scratch):
    def project(count):
        (folder := scratch / f"entries{count}" / "models").mkdir(parents=True)
        for number in range(count):
            shutil.copy(SMALL / "kws.tflite", folder / f"{number}.tflite")
        lines = (f"  - path: models/{number}.tflite\n    rules: {{max-params: 1M}}\n" for number in range(count))
        folder.with_name("modelgate.yaml").write_text(f"models:\n{''.join(lines)}")
        return modelgate("check", folder.parent)

    yield at_most("3,000 models with an entry each", *race(project(3000), project(300), rounds=ROUNDS), 10, "300")


def exceptions(scratch):
    def project(count, *, waivers=False, totals=False, renamed=False):
        (folder := Path(tempfile.mkdtemp(dir=scratch))).joinpath("models").mkdir()
        content = (SMALL / "kws.tflite").read_bytes()
        for number in range(count):
            # Bytes after the end make each content its own.
            (folder / f"models/m{number:04}.tflite").write_bytes(content + number.to_bytes(4, "big"))
        config = {"rules": {"max-params": 1 if waivers else "1M"}}
        waiver = {"rule": "max-params", "until": "2999-01-01", "owner": "a team", "reason": "a reason"}
        config["waivers"] = [{"path": f"models/m{at:04}.tflite", **waiver} for at in range(count * waivers)]
        total = {"rules": {"max-params": "1G", "max-growth": {"file-bytes": "10%"}}}
        config["totals"] = [
            {"name": f"t{at}", "path": f"models/m{at:03}*", **total} for at in range(count // 10 * totals)
        ]
        (folder / "modelgate.yaml").write_text(json.dumps(config, indent=1))
        harness.commit_all(folder)
        for path in list(folder.glob("models/*")) if renamed else ():
            path.rename(path.with_name(f"new_{path.name}"))
        return ["env", "-C", str(folder), *modelgate("check", "--base", "HEAD")]

    for case, option in {
        "a waiver for each": "waivers",
        "a total for every ten": "totals",
        "all renamed": "renamed",
    }.items():
        costs = race(project(1000, **{option: True}), project(100, **{option: True}), rounds=ROUNDS)
        yield at_most(f"1,000 models, {case}", *costs, 10, "100")
    (policy := scratch / "policy.yaml").write_text("extends: [recommended]\nrules: {max-params: 1G}")
    costs = race([*project(1000, waivers=True, totals=True), "--policy", str(policy)], project(1000), rounds=ROUNDS)
    yield at_most("1,000 models with those waivers and totals, and a policy", *costs, 3, "a plain check")


def monorepo(folder, others):
    suffixes = (".py", ".ts", ".json", ".png", ".txt")
    for number in range(others):
        path = folder / f"src/{number // 2000}/{number // 20}/{number}{suffixes[number % len(suffixes)]}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for number in range(10):
        (folder / f"src/{number}").mkdir(parents=True, exist_ok=True)
        shutil.copy(SMALL / "kws.tflite", folder / f"src/{number}/kws{number}_a.tflite")
    lines = (f"  - path: '**/kws{number}_*.tflite'\n    rules: {{max-params: 1M}}\n" for number in range(10))
    (folder / "modelgate.yaml").write_text(f"models:\n{''.join(lines)}")
    harness.commit_all(folder)
    return ["env", "-C", str(folder), *modelgate("hook", "src/0/kws0_a.tflite")]


def other_files(folder):
    commands = monorepo(folder, 200_000), monorepo(folder.with_name("alone"), 0), ["git", "ls-files"]
    ours, start_up, listing = race(*commands, cwd=folder, rounds=4 * harness.ROUNDS)
    case, of = "`hook` of one file, ten `**` entries, 200,000 other files", "`git ls-files` to the same without them"
    yield harness.adds(case, [ours, start_up, listing, listing._replace(seconds=0)], 3, of)


def tensors(folder):
    folder.mkdir()
    (folder / "modelgate.yaml").write_text(CONFIG)
    old, new = folder / "old.safetensors", folder / "new.safetensors"
    values, noise = np.random.default_rng(0).standard_normal((2, 100_000, 16), np.float32)
    write_safetensors(old, {f"encoder.{at}.weight": (4, 4) for at in range(100_000)}, values.__getitem__)
    renamings = {"with a prefix": "model.encoder.{}.weight", "renumbered": "encoder.1{:05}.weight"}
    for title, name in (renamings | {"beyond recognition": "model.blocks.{}.kernel"}).items():
        write_safetensors(new, {name.format(at): (4, 4) for at in range(100_000)}, (values + noise).__getitem__)
        ours, check = race(modelgate("diff", old, new), modelgate("check", new), rounds=ROUNDS)
        case = f"`diff` of 100,000 tensors, all retrained and renamed, {title}"
        yield at_most(case, ours, check._replace(seconds=2 * check.seconds), 3, "two checks")
        yield memory(case, ours, 400)
