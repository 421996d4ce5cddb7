"""Write the files that are made from the rules' declarations. A test holds them current."""

import json
from pathlib import Path

from modelgate import report
from modelgate.config.schema import schema
from modelgate.report.saved.schema import schema as output_schema
from modelgate.rules.registry import RULES
from modelgate.tools import rules

ROOT = Path(__file__).parent.parent


def generated():
    return {
        "rules/modelgate.schema.json": json.dumps(schema(RULES), indent=1) + "\n",
        "rules/output.schema.json": json.dumps(output_schema(), indent=1) + "\n",
        "docs/rules.md": report.render(rules.describe(), "markdown"),
    }


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).write_text(text, encoding="utf-8", newline="\n")
