"""What the Action installs."""

import importlib
import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import requires
from itertools import product
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import FIXTURES, ROOT, analyse, copy_source, write

# With the tests' Python, so that the same pins apply.
INPUTS = {"python": sys.executable, "comment": "false"}
# ensurepip brings the last two.
UNPINNED = ("modelgate-lint", "pip", "setuptools")
RUNS = "extends: []\nrules: {runs: error}\n"
DEPENDENCIES = [Requirement(line) for line in requires("modelgate-lint")]
PLATFORMS = [("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "arm64"), ("darwin", "x86_64"), ("win32", "AMD64")]


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts/action")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return importlib.import_module


def pins(**environment):
    lines = (ROOT / "scripts/action/constraints.txt").read_text().splitlines()[1:]
    assert all(re.fullmatch(r'[a-z0-9-]+==[\w.]+(; [\w ="\.]+)?', line) for line in lines), "versions only"
    own = [pin for pin in map(Requirement, lines) if not pin.marker or pin.marker.evaluate(environment)]
    assert len({pin.name for pin in own}) == len(own)
    return {pin.name: str(pin.specifier).removeprefix("==") for pin in own}


def installed(pull):
    code = "import importlib.metadata as m, json; print(json.dumps({d.name: d.version for d in m.distributions()}))"
    (python,) = (*pull.temp.glob("*/venv/bin/python"), *pull.temp.glob("*/venv/Scripts/python.exe"))
    versions = json.loads(subprocess.check_output([python, "-I", "-c", code]))
    return {canonicalize_name(name): version for name, version in versions.items() if name not in UNPINNED}


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13", "3.14"])
def test_the_constraints_fit_pyproject(python):
    """If not, run scripts/action/pin_versions.py."""
    for (system, machine), needed in product(PLATFORMS, DEPENDENCIES):
        runner = {"python_version": python, "sys_platform": system, "platform_machine": machine}
        if not needed.marker or needed.marker.evaluate(runner | {"extra": ""}):
            assert needed.specifier.contains(pins(**runner)[canonicalize_name(needed.name)]), (needed, runner)


def test_every_extra_can_be_named_and_is_pinned(script):
    runner = {"python_version": "3.12", "sys_platform": "linux", "platform_machine": "x86_64"}
    optional = [(each, re.search(r'extra == "(.+?)"', str(each.marker))) for each in DEPENDENCIES]
    optional = [(needed, extra[1]) for needed, extra in optional if extra and extra[1] != "dev"]
    assert optional and {extra for _, extra in optional} <= set(script("packages").EXTRAS)
    assert {canonicalize_name(needed.name) for needed, _ in optional} <= set(pins(**runner))


def test_each_runtime_has_its_extra(script):
    models = ["core/mlp.onnx", "core/kws.tflite", next(FIXTURES.rglob("saved_model.pb")).parent]
    for runtime in (analyse(FIXTURES / path).dialect.runtime for path in models):
        (extra,) = script("packages").extras_for([runtime.module])
        assert Requirement(f'{runtime.package}; extra == "{extra}"') in DEPENDENCIES


@pytest.mark.parametrize(
    ("inputs", "extras", "requirements"),
    [
        ({"PATHS": "models\nC://models"}, set(), ()),
        ({"PATHS": "models\nhf://a/b"}, {"remote"}, ()),
        ({"AGAINST": "s3://a/b"}, {"remote"}, ()),
        ({"ALLOW_URLS": "https://a.test/", "PACKAGES": "litert\n\na >= 1"}, {"remote", "litert"}, ("a >= 1",)),
        ({"AGAINST": "s3://a/b", "PACKAGES": "none\nlitert"}, {"litert"}, ()),
    ],
)
def test_what_the_inputs_ask_for(script, monkeypatch, inputs, extras, requirements):
    for name, value in inputs.items():
        monkeypatch.setenv(f"INPUT_{name}", value)
    assert script("packages").named() == (extras, requirements)


def test_a_missing_module_leads_only_to_a_runtimes_extra(script, monkeypatch):
    missing = ["yaml", "dev", "remote", "ai_edge_litert", "tensorflow.keras"]
    assert script("packages").extras_for(missing) == {"litert"}
    monkeypatch.setenv("INPUT_PACKAGES", "none")
    assert script("packages").extras_for(missing) == set()


def test_pips_settings_reach_uv(script):
    module = script("index_settings")
    settings = module.parse(
        ":env:.index-url='https://u:p=@a.test/simple'\n:env:.no-index='1'\ndownload.cert='other'\n"
        "global.index-url='https://b.test'\nglobal.find-links='\\n/one\\n/two'\ninstall.cert='C:\\\\ca.pem'\n"
    )
    assert module.uv_options(settings) == ["--no-index"]
    assert module.uv_variables(settings) == {
        "UV_DEFAULT_INDEX": "https://u:p=@a.test/simple",
        "UV_FIND_LINKS": "/one,/two",
        "SSL_CERT_FILE": "C:\\ca.pem",
        "UV_INDEX_STRATEGY": "unsafe-best-match",
    }


def test_an_option_among_the_packages_is_refused(pull):
    job = pull.run({"packages": "--index-url=http://127.0.0.1:1"}, install=True)
    assert (job.code, job.failed_step, "PIP_INDEX_URL" in job.commands[0]) == (2, "Install modelgate", True)


@pytest.mark.slow
def test_a_runtime_is_installed_once_a_rule_needs_it(pull):
    def run(**environment):
        return pull.run(INPUTS | {"paths": "other"}, install=True, environment=environment)

    pull.push({"notes.txt": "text"})
    # A job's settings for its own packages must not apply.
    job = run(UV_CONSTRAINT="absent.txt", PIP_REQUIRE_VIRTUALENV="1", PIP_USER="1")
    assert (job.code, "so pip" in job.log) == (0, False), job.log
    assert "numpy" in installed(pull) and "onnxruntime" not in installed(pull)

    pull.push({"modelgate.yaml": RUNS})
    empty = {"PIP_INDEX_URL": pull.github.origin, "PIP_EXTRA_INDEX_URL": pull.github.origin}
    job = run(**empty, PIP_FIND_LINKS=pull.origin)
    assert {each.headers["User-Agent"].partition("/")[0] for each in pull.github.requests} == {"uv", "pip"}
    assert job.commands[0].startswith("::warning title=modelgate::The extra onnxruntime could not be installed")
    assert "which is not installed" in job.summary

    job = run()
    (model,) = json.loads(Path(job.outputs["json"]).read_bytes())["models"]
    assert (job.code, model["findings"], len(model["behaviour"])) == (0, [], 1), job.log
    assert "onnxruntime" in installed(pull) and installed(pull).items() <= pins().items()


@pytest.mark.slow
def test_named_packages_may_differ_from_the_pins(pull):
    pull.push({"notes.txt": "text"})
    project = '[project]\nname = "team-rules"\nversion = "1.0"\ndependencies = ["modelgate-lint"]\n'
    write(pull.workspace / "speech/my rules/pyproject.toml", project)
    inputs = INPUTS | {"packages": "./my rules\ntqdm==4.67.1", "working-directory": "speech"}
    job = pull.run(inputs, install=True)
    assert job.code == 0, job.log
    assert dict(installed(pull).items() - pins().items()) == {"team-rules": "1.0", "tqdm": "4.67.1"}


@pytest.mark.slow
def test_without_uv_pip_installs_the_same_versions(pull, tmp_path):
    action = copy_source(tmp_path / "action")
    constraints = shutil.copytree(ROOT / "scripts/action", action / "scripts/action") / "constraints.txt"
    write(constraints, re.sub(r"(?m)^uv==.*", "uv<0", constraints.read_text()))
    pull.push({"notes.txt": "text"})
    job = pull.run(INPUTS, install=True, environment={"GITHUB_ACTION_PATH": action})
    assert (job.code, "so pip installs" in job.log) == (0, True), job.log
    assert installed(pull)["numpy"] and installed(pull).items() <= pins().items()
