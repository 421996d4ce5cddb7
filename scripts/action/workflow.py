"""Writes to the runner: a step's outputs, its summary and its annotations."""

import os
import secrets
from collections.abc import Mapping


def set_outputs(outputs: Mapping[str, object]) -> None:
    end = secrets.token_hex(16)
    _append("GITHUB_OUTPUT", "".join(f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items()))


def add_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


def annotate(level: str, message: str, title: str = "modelgate") -> None:
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title={title}::{escaped}", flush=True)


def _append(variable: str, content: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8", newline="\n") as stream:
        stream.write(content)
