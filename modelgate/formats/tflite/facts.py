"""Names for the numbers in a TFLite file, and the layout of each operator's options.

`scripts/update_operator_tables.py` writes facts.json.
"""

from typing import Any

from modelgate.core import package
from modelgate.formats.common.flatbuffer import Table
from modelgate.formats.tflite.slots import OPERATOR

_FACTS = package.table("formats/tflite/facts.json")
OPERATORS: dict[int, str] = {int(code): name for code, name in _FACTS["operators"].items()}
DTYPES: dict[int, str] = {int(code): name for code, name in _FACTS["dtypes"].items()}
# An operator has two unions of options: the slots of the type and of the table.
_UNIONS = {
    "options": (OPERATOR.options_type, OPERATOR.options),
    "options2": (OPERATOR.options2_type, OPERATOR.options2),
}


def options(operator: Table, only_subgraphs: bool = False) -> dict[str, Any]:
    found = {}
    for union, (type_slot, table_slot) in _UNIONS.items():
        fields = _FACTS[union].get(str(operator.scalar(type_slot, "B")), ())
        if only_subgraphs:
            fields = [field for field in fields if "subgraph" in field[0]]
        if fields and (table := operator.table(table_slot)):
            found.update({name: _option(table, name, *layout) for name, *layout in fields})
    return found


def _option(table: Table, name: str, slot: int, code: str, default: Any) -> Any:
    if code == "text":
        return table.string(slot)
    if code.startswith("["):
        return table.scalars(slot, code[1:])
    if code == "dtype":
        return DTYPES.get(table.scalar(slot, "b", default))
    value = table.scalar(slot, code, default)
    names = _FACTS["enums"].get(name, ())
    return names[value] if 0 <= value < len(names) else value
