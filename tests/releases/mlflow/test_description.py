"""An `MLmodel` against its files and the model inside."""

import os
from pathlib import Path

import pytest

from tests.formats import ensembles
from tests.gate.repos import commit
from tests.releases.mlflow import saved_models
from tests.releases.mlflow.saved_models import columns, manifest
from tests.releases.triton.repositories import network
from tests.support import git, write


@pytest.fixture(autouse=True)
def _saved(repo):
    saved_models.save()


def said(checked, rule="config-mismatch"):
    return [(each["severity"], each["message"]) for each in checked.findings if each["rule"] == rule]


def spec(dtype, *shape, **more):
    return [{"type": "tensor", "tensor-spec": {"dtype": dtype, "shape": shape}, **more}]


def test_a_sound_one_is_listed_as_its_model(check):
    checked = check()
    assert (list(checked.models), said(checked), list(check("m/MLmodel").models)) == (
        ["m/model.pkl"],
        [],
        ["m/model.pkl"],
    )


@pytest.mark.parametrize(
    ("name", "content", "severity", "words"),
    [
        (
            "MLmodel",
            manifest(columns("hour", "wind")),
            "error",
            "in the order hour, wind, but the model takes wind, hour",
        ),
        ("MLmodel", manifest(columns("wind")), "error", "takes hour, which the signature in MLmodel lacks"),
        ("MLmodel", manifest(columns("wind", "hour", "id")), "error", "has id, which the model does not take"),
        ("MLmodel", manifest(spec("float64", -1, 3)), "error", "has 3 columns, but the model takes 2"),
        ("MLmodel", manifest([], "Model.pkl"), "error", "which is missing"),
        ("MLmodel", manifest([], ".\\model.pkl"), "error", "with a backslash"),
        ("MLmodel", manifest([], "/home/ada/model.pkl"), "warning", "outside the model's folder"),
        ("MLmodel", manifest([3]), "error", "signature in MLmodel does not parse"),
        ("MLmodel", "flavors: [", "error", "not valid YAML"),
        ("MLmodel", "run_id: 1", "error", "names no flavors"),
        ("requirements.txt", "scikit_learn == 1.2.2", "error", "pins scikit-learn 1.2.2, but scikit-learn 1.9.1 wrote"),
        ("conda.yaml", "dependencies:\r\n- scikit-learn=1.9.0\r\n", "warning", "conda.yaml pins scikit-learn 1.9.0"),
    ],
)
def test_each_mismatch_is_one_finding_also_in_the_hook(check, name, content, severity, words):
    commit()
    write(f"m/{name}", content)
    git("add", "--all")
    for checked in (check(), check(f"m/{name}", command="hook")):
        ((found, message),) = said(checked)
        assert found == severity and words in message


@pytest.mark.parametrize(
    "pin", ["scikit-learn>=1.2", "scikit-learn==1.9.*", "# scikit-learn==1.2.2", "scikit-learn-extra==0.3"]
)
def test_what_is_no_other_pin_passes(check, pin):
    write("m/requirements.txt", pin)
    assert said(check()) == []


def test_the_copy_in_its_metadata_is_passed_over(check):
    write("m/metadata/MLmodel", Path("m/MLmodel").read_bytes())
    checked = check()
    assert (list(checked.models), said(checked)) == (["m/model.pkl"], [])


def test_without_its_model_the_file_is_checked_by_itself(check):
    os.remove("m/model.pkl")
    checked = check()
    assert checked.models["m/MLmodel"]["format"] == "mlflow" and "model.pkl" in said(checked)[0][1]


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        (spec("float64", -1, 4), None),
        (spec("float32", -1, 5), "is ?x5 in the signature"),
        (spec("int64", -1, 4), "is int64 in the signature"),
        (spec("float32", -1, 4, name="image"), "has the input image"),
        (columns(*"abc"), "has 3 columns"),
    ],
)
def test_a_signature_against_a_graph(check, inputs, words):
    os.remove("m/model.pkl")
    write("m/model.onnx", network())
    write("m/MLmodel", manifest(inputs, "model.onnx"))
    assert [words in message for _, message in said(check())] == ([True] if words else [])


@pytest.mark.parametrize(
    ("names", "types", "breaks"),
    [
        (("hour", "wind", "pier"), {"hour": "long"}, []),
        (("wind", "hour", "pier"), {"hour": "integer"}, ["input hour retyped in MLmodel: long -> integer"]),
        (("gust", "hour", "pier"), {"hour": "long"}, ["input wind renamed in MLmodel: wind -> gust"]),
    ],
)
def test_the_signature_is_the_interface(check, names, types, breaks):
    def save(names, types):
        write("m/model.json", ensembles.xgboost(feature_names=names))
        write("m/MLmodel", manifest(columns(*names, **types), "model.json"))

    Path("m/model.pkl").unlink()
    save(("wind", "hour", "pier"), {"hour": "long"})
    commit()
    save(names, types)
    checked = check("--base", "HEAD")
    assert [finding["message"] for finding in checked.findings] == breaks
