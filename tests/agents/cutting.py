"""Make an agent's transcript fit to commit: no long text of its vendor, no path of this machine."""

import json
import re

_CUT = "[cut]"
# These hold the vendors' instructions and tool descriptions, often as many short texts.
_VENDOR_FIELDS = frozenset(
    "addedBlocks addedLines addedNames base_instructions digests names osVersion rendered shape "
    "systemPrompt tools".split()
)
_LONGEST_PASSAGE = 200
# A text that starts with a tag keeps its tags, which tell a reader that it was not typed.
_TAG = re.compile(r"(</?\w[\w -]*>)")


def cut_transcript(path, stand_ins):
    """Return the cut text of a JSON or JSON Lines file. `stand_ins` maps paths to new ones."""
    text = path.read_text()
    for original, stand_in in stand_ins.items():
        text = text.replace(original, stand_in)
    if path.suffix == ".json":
        return json.dumps(_cut(json.loads(text)), indent=1) + "\n"
    records = [_cut(json.loads(line)) for line in text.splitlines()]
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def _cut(value):
    if isinstance(value, dict):
        return {name: _cut_field(name, field) for name, field in value.items()}
    if isinstance(value, list):
        return [_cut(member) for member in value]
    if isinstance(value, str):
        passages = _TAG.split(value) if value.startswith("<") else [value]
        return "".join(_CUT if len(text) > _LONGEST_PASSAGE else text for text in passages)
    return value


def _cut_field(name, value):
    if name in _VENDOR_FIELDS:
        # An empty value of the same type.
        return type(value)()
    return _cut(value)
