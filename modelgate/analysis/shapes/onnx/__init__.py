from typing import Any


def infer(*_: Any) -> None:
    return None
