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
