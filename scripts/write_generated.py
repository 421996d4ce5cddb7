"""Write the files that are made from the rules' declarations. A test holds them current."""

import json
from pathlib import Path

from modelgate import report
from modelgate.config import packs, parsed_default
from modelgate.config.schema import schema
from modelgate.core.options import yaml_parser
from modelgate.report.saved.schema import schema as output_schema
from modelgate.rules.registry import RULES
from modelgate.tools import rules

ROOT = Path(__file__).parent.parent


def generated():
    default = yaml_parser.parse(packs.content(packs.DEFAULT), parsed_default.FILE)
    # First, since the rules' page says which of them the default pack turns on.
    yield "modelgate/config/parsed_default.json", json.dumps(parsed_default.encoded(default)) + "\n"
    yield "rules/modelgate.schema.json", json.dumps(schema(RULES), indent=1) + "\n"
    yield "rules/output.schema.json", json.dumps(output_schema(), indent=1) + "\n"
    yield "docs/rules.md", report.render(rules.describe(), "markdown")


if __name__ == "__main__":
    for name, text in generated():
        (ROOT / name).write_text(text, encoding="utf-8", newline="\n")
