"""This version's tool definitions, which `python -m docs.generate` writes ahead of time.

Each line of the file holds a tool and the lists that it is in. A list is a profile, or `BY_NAME`.
"""

import json
from pathlib import Path

from teamlore.common.json_types import JsonObject

FILE = Path(__file__).with_name("catalog.jsonl")
# Every operation with all its arguments, for an allowlist to choose from.
BY_NAME = "by-name"


def tools_in(list_name: str) -> dict[str, JsonObject]:
    """Return a list's tools by their names."""
    entries = [json.loads(line) for line in FILE.read_bytes().splitlines()]
    return {
        entry["tool"]["name"]: entry["tool"] for entry in entries if list_name in entry["lists"]
    }
