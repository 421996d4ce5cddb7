"""Write the files that are made from the rules' declarations. A test holds them current."""

import json
from pathlib import Path

from modelgate import manual, reporters
from modelgate.config.schema import schema
from modelgate.saved.schema import schema as output_schema

ROOT = Path(__file__).parent.parent


def generated():
    return {
        "rules/modelgate.schema.json": json.dumps(schema(), indent=1) + "\n",
        "rules/output.schema.json": json.dumps(output_schema(), indent=1) + "\n",
        "docs/rules.md": reporters.render(manual.describe(), "markdown"),
    }


if __name__ == "__main__":
    for name, text in generated().items():
        (ROOT / name).write_text(text, encoding="utf-8", newline="\n")
