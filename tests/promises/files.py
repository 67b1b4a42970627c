"""Read and write the files of a release's folder."""

import gzip
import hashlib
import json

from tests.promises import PROJECT

_LINE_CHARS = 130


def read_json(path):
    if path.suffix == ".gz":
        return json.loads(read_packed(path))
    return json.loads(path.read_text())


def write_json(path, value):
    text = _laid_out(value, indent="") + "\n"
    if path.suffix == ".gz":
        write_packed(path, text.encode())
    else:
        path.write_text(text)


def read_packed(path):
    return gzip.decompress(path.read_bytes())


def write_packed(path, data):
    path.write_bytes(gzip.compress(data, mtime=0))


def migration_digests():
    """By file name, so that the folder of migrations can move."""
    paths = sorted(PROJECT.glob("shared/**/migrations/versions/[0-9]*.py"))
    return {path.name: hashlib.sha256(path.read_text().encode()).hexdigest() for path in paths}


def _laid_out(value, indent):
    """Write JSON with each short value on one line, which keeps a file easy to read and to diff."""
    one_line = json.dumps(value)
    if len(one_line) <= _LINE_CHARS or not isinstance(value, dict | list):
        return one_line
    inner = indent + " "
    if isinstance(value, list):
        lines = [inner + _laid_out(item, inner) for item in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    lines = [f"{inner}{json.dumps(name)}: {_laid_out(item, inner)}" for name, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
