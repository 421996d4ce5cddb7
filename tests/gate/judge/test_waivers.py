from datetime import datetime, timedelta, timezone

import pytest
import yaml

import modelgate
from tests.analysis.compare.models import network
from tests.gate.repos import commit
from tests.support import write


def day(ahead):
    return (datetime.now(timezone.utc) + timedelta(ahead)).date().isoformat()


def config(until, limit=10, scope="path: llm/", more=""):
    waiver = f"{{rule: max-params, {scope}, until: {until}, owner: '@speech', reason: Distilling.}}"
    return f"extends: []\nrules: {{max-params: {limit}}}\nwaivers: [{waiver}]\n{more}"


@pytest.fixture(autouse=True)
def _model(repo):
    network("llm/m.onnx")


def test_it_holds_through_its_last_day_and_only_for_its_models(check):
    write("modelgate.yaml", config(day(0)))
    done = check("--strict")
    assert (done.code, done.rules) == (0, [("max-params", "warning", "violation")])
    assert done.findings[0]["details"][0] == "waiver of @speech: Distilling."
    network("other.onnx")
    assert [each["status"] for each in check("--strict").models.values()] == ["pass", "fail"]


def test_after_it_the_finding_counts_and_says_so(check):
    write("modelgate.yaml", config(day(-1)))
    done = check()
    assert done.code == 1 and done.findings[0]["message"].endswith("its waiver expired")


@pytest.mark.parametrize("format", ["text", "markdown", "html", "junit", "sarif", "gitlab", "github"])
def test_reports_list_it(run, format):
    write("modelgate.yaml", config(day(3)))
    assert "3 days left" in run("check", "--format", format).out


def test_one_that_is_not_needed_is_a_warning_once_all_was_seen(check):
    write("modelgate.yaml", config(day(99), limit="1M"))
    assert [each["kind"] for each in check().json["findings"]] == ["stale-ignore"]
    assert (check().code, check("--strict").code, check("--strict", "llm").code) == (0, 1, 0)


def test_a_total_can_be_waived(check):
    totals = "totals: [{name: App, path: llm, rules: {max-params: 1}}]"
    write("modelgate.yaml", config(day(99), "1M", "total: App", totals))
    done = check("--strict")
    assert (done.code, done.json["waivers"][0]["used_by"]) == (0, ["App"])


def test_new_and_extended_ones_are_loosenings(check):
    commit("extends: []\nrules: {max-params: 10}")
    write("modelgate.yaml", config(day(9)))
    assert check("--base", "HEAD").loosened == [f"max-params: waived for llm/ until {day(9)}"]
    commit()
    for ahead, count in ((8, 0), (10, 1)):
        write("modelgate.yaml", config(day(ahead)))
        assert len(check("--base", "HEAD").loosened) == count


@pytest.mark.parametrize("given", ["03/04/2027", "31.1.2027", "20270131", "2027-01-31T23:59:00Z", "2027-02-30"])
def test_another_spelling_is_refused(run, given):
    write("modelgate.yaml", config(given))
    done = run("check")
    assert done.code == 2 and "Write it as year-month-day, like 2027-01-31." in done.err


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("rule: max-params", "rule: max-param", "Did you mean `max-params`?"),
        ("owner: '@speech', ", "", "needs `owner`"),
        ("Distilling.", "", "needs `reason`"),
        ("path: llm/", "total: App", "no total `App`"),
    ],
)
def test_mistakes(run, old, new, words):
    write("modelgate.yaml", config(day(1)).replace(old, new))
    assert words in run("check").err


def test_a_config_that_yaml_has_loaded_keeps_its_dates(project):
    network("m.onnx")
    text = "rules: {max-params: 1}\nwaivers: [{rule: max-params, until: 2999-01-31, owner: me, reason: why}]"
    assert modelgate.check(config=yaml.safe_load(text)).waivers[0].until == "2999-01-31"
