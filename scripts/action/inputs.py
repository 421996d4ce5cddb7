"""The Action's inputs, which action.yml passes as variables."""

import os


def text(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def lines(name: str) -> list[str]:
    return [line.strip() for line in text(name).splitlines() if line.strip()]


def flag(name: str) -> bool:
    return text(name).lower() == "true"


def other_variables() -> dict[str, str]:
    """Returns the job's own variables, for a child process. The inputs hold the token."""
    return {name: value for name, value in os.environ.items() if not name.startswith("INPUT_")}
