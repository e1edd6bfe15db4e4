"""List every key of the settings for the chart, which refuses others: `python -m deploy.chart_keys`."""

from pathlib import Path
from typing import Any

import yaml

from oxycline.settings.root import Settings

FILE = Path(__file__).parents[1] / "helm/oxycline/files/settings-keys.yaml"


def text() -> str:
    whole = Settings.model_json_schema()

    def keys(schema: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in schema:
            return keys(whole["$defs"][schema["$ref"].rpartition("/")[2]])
        found = {key: keys(inner) or None for key, inner in schema.get("properties", {}).items()}
        for inner in [*schema.get("patternProperties", {}).values(), schema.get("additionalProperties")]:
            if isinstance(inner, dict) and (named := keys(inner)):
                found["*"] = named
        for inner in filter(None, [*schema.get("anyOf", []), schema.get("items")]):
            found |= keys(inner)
        return found

    header = "# Written by `python -m deploy.chart_keys`. * stands for a name of the user's.\n"
    return header + yaml.safe_dump(keys(whole), sort_keys=False).replace(": null", ":")


if __name__ == "__main__":
    FILE.write_text(text())
