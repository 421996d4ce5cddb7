import os

from tests.support import git, write

STRICT = "extends: []\nrules: {max-growth: {file-bytes: 10%}, interface-change: error, new-ops: error}\n"
WIDER = (8, 60, 4)
GROWTH = ("max-growth", "error", "violation")


def commit(config=None):
    if config is not None:
        write("modelgate.yaml", config)
    git("add", "--all")
    git("commit", "--allow-empty", "--message", "change")
    return git("rev-parse", "HEAD")


BUDGET = "extends: []\nrules: {max-params: 100}\n"


OVER = ("max-params", "error", "violation")


LOCAL = ("-c", "protocol.file.allow=always")


def said(done):
    return " ".join([*done.json["notes"], *(finding["message"] for finding in done.json["findings"])])


def clone(repo, *options):
    git(*LOCAL, "clone", *options, repo.as_uri(), repo.with_name("clone"))
    os.chdir(repo.with_name("clone"))
