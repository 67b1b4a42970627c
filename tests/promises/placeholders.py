"""Save a folder's files without the paths and addresses of one machine, and restore them."""

import hashlib
import json
import sys
import zlib


def of_checkout():
    return {"{python}": sys.executable}


def of_laptop(folder, url):
    """Give each placeholder's value on the laptop whose home directory is `folder`.

    Spools and cursors are named after an address or a path, by ba49cde's rules. Those are written
    out here, since a later release that named them otherwise would not find the files.
    """
    spool = _spool_name(url)
    return {
        "{folder}": str(folder),
        "{url}": url,
        "{spool}": spool,
        "{hook cursor}": _cursor_name(folder / "live.jsonl", spool, "(hooks)"),
        "{ingest cursor}": _cursor_name(folder / "codex.jsonl", url, None),
    }


def saved(folder, paths, values):
    """Return the files' text by their path in the folder."""
    texts = {}
    for path in sorted(paths):
        name = str(path.relative_to(folder))
        text = path.read_text()
        for placeholder, value in values.items():
            name = name.replace(value, placeholder)
            text = text.replace(value, placeholder)
        texts[name] = text
    return texts


def restore(folder, texts, values):
    for name, text in texts.items():
        for placeholder, value in values.items():
            name = name.replace(placeholder, value)
            text = text.replace(placeholder, value)
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)


def _spool_name(url):
    data = url.encode()
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


def _cursor_name(transcript, gateway, repo):
    identity = json.dumps([str(transcript.resolve()), gateway, repo], separators=(",", ":"))
    return hashlib.sha256(identity.encode()).hexdigest()[:32]
