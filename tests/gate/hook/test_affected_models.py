"""The hook finds a model that a commit changes under another name, as `check` does."""

import os

from tests.analysis.compare.models import network
from tests.gate.repos import BUDGET, OVER, WIDER, commit
from tests.support import copy, git, link, write


class TestHook:
    ENTRY = "extends: []\nmodels: [{{path: {}, rules: {{max-params: 100}}}}]"

    def test_a_links_target_changes(self, repo, check):
        network("store/blob")
        link("store/blob", "m.onnx")
        commit(self.ENTRY.format("m.onnx"))
        network("store/blob", WIDER)
        assert check("store/blob", command="hook").rules == check().rules == [OVER]

    def test_a_folder_link_is_retargeted_or_its_content_changes(self, repo, check):
        network("v1/m.onnx"), network("v2/m.onnx", WIDER)
        link("v1", "current")
        commit(self.ENTRY.format("current/m.onnx"))
        network("v1/m.onnx", WIDER)
        assert check("v1/m.onnx", command="hook").rules == check().rules == [OVER]
        git("checkout", ".")
        os.remove("current"), link("v2", "current"), git("add", "--all")
        assert check(command="hook").rules == check().rules == [OVER]

    def test_a_submodule_is_bumped(self, submodule, check):
        source, bump = submodule
        network(source / "n.onnx"), bump(), commit(BUDGET)
        network(source / "n.onnx", WIDER), bump(), git("add", "--all")
        assert check(command="hook").rules == check().rules == [OVER]

    def test_a_clean_merge_is_committed(self, repo, check):
        network("m.onnx"), commit("extends: []")
        git("switch", "--create", "wider"), network("m.onnx", WIDER), commit()
        git("switch", "main"), commit(BUDGET), git("merge", "--no-commit", "wider")
        assert check(command="hook").rules == check().rules == [OVER]

    def test_an_entrys_model_has_a_suffix_of_source_code(self, repo, check):
        copy("weights/script.pt", "model.ts"), write("app.ts", "export {}")
        commit("extends: []\nmodels: [{path: model.ts, rules: {max-params: 1}}]")
        assert check("model.ts", "app.ts", command="hook").rules == check().rules == [OVER]
