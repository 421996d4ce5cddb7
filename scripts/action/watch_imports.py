"""Runs modelgate, and lists the modules that it looks for in vain in the file that the first argument names.

That shows which runtimes a check needs, whether a config, a pack, a policy or a plugin asks for them.
"""

import runpy
import sys


class Recorder:
    """The last of Python's finders, so it is asked only for what the others lack."""

    def __init__(self, path: str) -> None:
        self._path = path

    def find_spec(self, name: str, *_: object) -> None:
        with open(self._path, "a", encoding="utf-8") as stream:
            stream.write(f"{name}\n")


if __name__ == "__main__":
    sys.meta_path.append(Recorder(sys.argv.pop(1)))
    runpy.run_module("modelgate", run_name="__main__", alter_sys=True)
