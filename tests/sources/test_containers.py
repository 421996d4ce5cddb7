"""Models inside archives and C arrays."""

import hashlib
import zipfile
from pathlib import Path

import pytest

import modelgate
from modelgate.core import limits
from tests.support import FIXTURES, c_array, copy, git, write, zipped

KWS, WIDER, MLP = ((FIXTURES / "core" / name).read_bytes() for name in ("kws.tflite", "kws_wider.tflite", "mlp.onnx"))
FLOAT = (FIXTURES / "behaviour/float.tflite").read_bytes()
TASK = b"\0\0" + zipped({"kws.tflite": KWS, "notes.txt": "x"})
GROWTH = "rules: {max-growth: {file-bytes: 0}}\n"


def files_of(fixture, top):
    found = (path for path in (FIXTURES / fixture).rglob("*") if path.is_file())
    return {f"{top}{path.relative_to(FIXTURES / fixture).as_posix()}": path.read_bytes() for path in found}


def commit():
    git("add", "--all")
    git("commit", "-m", "base")


def test_a_search_opens_bundles_and_a_name_opens_any_archive(project, check):
    write("hand.task", TASK)
    write(
        "app.apk",
        zipped({"assets/hand.task": TASK, "src/m.cc": c_array(KWS), "__MACOSX/._a.onnx": "x"}, zipfile.ZIP_DEFLATED),
    )
    assert list(check().models) == ["hand.task/kws.tflite"]
    assert list(check("app.apk").models) == ["app.apk/assets/hand.task/kws.tflite", "app.apk/src/m.cc"]
    assert list(check("app.apk/assets").models) == ["app.apk/assets/hand.task/kws.tflite"]
    assert modelgate.inspect("hand.task").path == "hand.task/kws.tflite"


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    ("fixture", "top"),
    [
        ("core/ranker", "m/"),
        ("core/ranker", ""),
        ("core/external", ""),
        ("apps/blocks.mlpackage", "A.mlpackage/"),
        ("apps/external", ""),
    ],
)
def test_a_model_of_several_files_reads_as_it_does_on_disk(project, fixture, top, compression):
    write("a.zip", zipped(files_of(fixture, top), compression))
    assert modelgate.inspect("a.zip").metrics == modelgate.inspect(FIXTURES / fixture).metrics


@pytest.mark.parametrize(
    "path", ["app.apk", "app.apk/assets", "'*.apk'", "'*.apk/**/*.tflite'", "app.apk/assets/*.tflite"]
)
def test_an_entry_reaches_into_an_archive(repo, check, path):
    write("app.apk", zipped({"assets/kws.tflite": KWS, "assets/modelgate.yaml": "rules: {max-params: off}"}))
    write("modelgate.yaml", f"models:\n- path: {path}\n  rules: {{max-params: 1}}")
    for found in (check(), check("app.apk", command="hook")):
        assert (found.code, list(found.models)) == (1, ["app.apk/assets/kws.tflite"])


def test_globs_exclusions_and_opaque_apply_to_bundles(project, check):
    for name in "abc":
        write(f"{name}.task", TASK)
    write(
        "modelgate.yaml",
        "exclude: ['b*.task']\nmodels:\n- {path: '**/*.tflite', rules: {max-params: 1}}\n"
        "- {path: c.task, opaque: true}",
    )
    assert {path: model["status"] for path, model in check().models.items()} == {
        "a.task/kws.tflite": "fail",
        "c.task": "pass",
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TASK[: len(TASK) // 2], "truncated"),
        (zipped({"../kws.tflite": KWS}), "lies outside the archive"),
        (zipped({"C:\\kws.tflite": KWS}), "lies outside the archive"),
        (zipped({"kws.tflite": KWS[:500]}), "truncated"),
    ],
    ids=["cut", "parent", "drive", "member"],
)
def test_a_bad_archive_is_an_error(repo, run, content, cause):
    write("hand.task", content)
    for done in (run("check"), run("hook", "hand.task"), run("inspect", "hand.task/kws.tflite")):
        assert done.code == 2 and cause in done.out + done.err


def test_archives_have_limits(project, run):
    nested = zipped({"kws.tflite": KWS})
    for _ in range(limits.ARCHIVE_DEPTH + 1):
        nested = zipped({"a.task": nested})
    write("deep.task", nested)
    write(
        "full.task",
        zipped({"a.task": zipped({"m.tflite": bytes(90 * 2**20)}, zipfile.ZIP_DEFLATED)}, zipfile.ZIP_DEFLATED),
    )
    assert "levels of archives" in run("check", "deep.task").out
    assert "bytes once unpacked" in run("check", "full.task").out


@pytest.mark.parametrize(
    ("path", "pack"),
    [
        ("hand.task", lambda models: zipped({f"{name}.tflite": content for name, content in models.items()})),
        ("data.cc", lambda models: "".join(c_array(content, name) for name, content in models.items())),
    ],
)
def test_members_are_compared_with_the_base(repo, check, run, path, pack):
    write("modelgate.yaml", GROWTH)
    write(path, pack({"same": KWS, "grown": KWS, "gone": MLP}))
    commit()
    write(path, pack({"same": KWS, "grown": WIDER}))
    git("add", "--all")
    for found in (check("--base", "HEAD"), check(path, command="hook")):
        changes = {Path(name).stem: change for name, change in found.changes.items()}
        assert changes == {"same": "unchanged", "grown": "modified", "gone": "removed"}
        assert "max-growth" in [finding["rule"] for finding in found.findings]
    grown = next(name for name in found.models if "grown" in name)
    assert "parameters" in run("diff", f"HEAD:{grown}", grown).out
    git("rm", "-f", path)
    assert (
        set(check("--base", "HEAD").changes.values())
        == set(check("x.md", command="hook").changes.values())
        == {"removed"}
    )


def test_an_array_that_leaves_its_file_is_removed(repo, check):
    copy("core/mlp.onnx", "m.onnx")
    write("data.cc", c_array(KWS))
    commit()
    check("--save-baseline", "base.json")
    write("data.cc", "int x;\n")
    for base in (["--base", "HEAD"], ["--baseline", "base.json"]):
        assert check(*base).changes == {"data.cc": "removed", "m.onnx": "unchanged"}


def test_a_second_array_renames_the_first(repo, check):
    write("data.cc", c_array(KWS, "a"))
    commit()
    write("data.cc", c_array(KWS, "a") + c_array(MLP, "b"))
    assert check("--base", "HEAD").changes == {"data.cc/a": "renamed", "data.cc/b": "added"}


def escaped(content):
    return "\n".join(
        '"' + "".join(f"\\x{byte:x}" for byte in content[at : at + 16]) + '"' for at in range(0, len(content), 16)
    )


SPELLINGS = {
    "decimal": c_array(KWS, spell=str),
    "short": c_array(KWS, spell=hex).replace(", ", ",").replace("\n  ", ""),
    "signed": c_array(KWS, spell=lambda byte: f"(char){(byte + 128) % 256 - 128}"),
    "suffixes": c_array(KWS, spell="0X{:02X}u".format).replace("\n};", ",\n};"),
    "comments": "/* a[] = {1}; */\n"
    + c_array(KWS).replace(",\n", ", // it's }\n").replace("0x54,", "/* ; } */ 'T',", 1),
    "attributes": c_array(KWS).replace(
        "unsigned char model[]", "alignas(16) const uint8_t model[kSize] __attribute__((aligned(4))) PROGMEM"
    ),
    "std::array": c_array(KWS)
    .replace("unsigned char model[] = {", f"constexpr std::array<uint8_t, {len(KWS)}> model = {{{{")
    .replace("\n};", "}};"),
    "string": f"const char model[{len(KWS) + 1}] =\n{escaped(KWS)};",
    "crlf": "\ufeff" + c_array(KWS).replace("\n", "\r\n"),
    "cr": "// model\r" + c_array(KWS).replace("\n", "\r"),
    "utf-16": c_array(KWS).encode("utf-16"),
    "licence": "// All rights reserved.\n" * 400 + c_array(KWS) + c_array(bytes(range(99)), "font"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_array_is_the_model_that_it_spells(project, check, spelling):
    write("data.h", SPELLINGS[spelling])
    found = check("--strict", "--save-baseline", "base.json")
    assert (found.code, found.models["data.h"]["metrics"]["file_bytes"]) == (0, len(KWS))
    assert hashlib.sha256(KWS).hexdigest() in Path("base.json").read_text()


@pytest.mark.parametrize(
    ("source", "header", "subject"),
    [
        (c_array(KWS).replace(f"= {len(KWS)}", "= 12"), "", "model_len"),
        (c_array(KWS).replace("[]", "[99999]"), "", "model[]"),
        (c_array(KWS), "#define MODEL_SIZE (12)\n", "MODEL_SIZE"),
        (c_array(KWS), "constexpr unsigned int model_size = 0x12u;", "model_size"),
    ],
    ids=["constant", "brackets", "macro", "header"],
)
def test_a_length_that_disagrees_is_a_finding(repo, check, source, header, subject):
    write("data.cc", source)
    write("data.h", header)
    for found in (check(), check("data.h", command="hook")):
        assert [(each["rule"], each["subject"]) for each in found.findings] == [("array-length", subject)]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (c_array(KWS)[:9000], "cut short"),
        (c_array(KWS).replace("\n};", ", 0x100};"), "0x100"),
        (c_array(KWS[:900]), "truncated"),
    ],
    ids=["text", "number", "model"],
)
def test_a_damaged_array_is_an_error(project, run, source, cause):
    write("data.cc", source)
    done = run("check")
    assert done.code == 2 and cause in done.out


@pytest.mark.parametrize(
    ("path", "content"), [("a.task", zipped({"m.tflite": FLOAT})), ("a.cc", c_array(FLOAT))], ids=["task", "array"]
)
def test_it_runs_and_an_annotation_points_at_the_outer_file(project, run, in_process, path, content):
    pytest.importorskip("ai_edge_litert")
    write(path, content)
    write("modelgate.yaml", "rules: {runs: error}")
    done = run("check")
    assert done.code == 0, done.out
    write("modelgate.yaml", "extends: [int8]")
    assert f"file={path}," in run("check", "--format", "github").out


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_other_compressions_read_and_their_damage_shows(project, check, method):
    content = zipped({"m/kws.tflite": KWS}, method)
    write("app.jar", content)
    assert modelgate.inspect("app.jar/m/kws.tflite").metrics == modelgate.inspect(FIXTURES / "core/kws.tflite").metrics
    write("app.jar", content[:200] + bytes(20) + content[220:])
    assert "damaged" in check("app.jar").json["models"][0]["error"]


def test_a_compression_that_the_loader_lacks_is_named(project, check):
    with zipfile.ZipFile(next((FIXTURES / "weights").glob("*.pt"))) as saved:
        write("m.pt", zipped({name: saved.read(name) for name in saved.namelist()}, zipfile.ZIP_BZIP2))
    assert check("m.pt").code == 2


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(("twice", "code"), [("META-INF/LICENSE", 0), ("kws.tflite", 2)])
def test_a_repeated_name_matters_only_for_a_model(project, run, twice, code):
    with zipfile.ZipFile("app.jar", "w") as archive:
        for name in ("META-INF/LICENSE", "kws.tflite", twice):
            archive.writestr(name, KWS if name.endswith("tflite") else "a licence")
    done = run("check", "app.jar")
    assert (done.code, "two members of the archive are named kws.tflite" in done.out) == (code, code == 2)
