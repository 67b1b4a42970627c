"""Plan an edit of a file in a repo, show it, and apply it in the file's own encoding."""

import codecs
import contextlib
import difflib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from teamlore_cli.capture.config_files import Edit, Unusable


@dataclass(frozen=True)
class Change:
    root: Path
    name: str
    before: str | None
    after: str | None
    encoding: str
    newline: str

    def diff(self) -> str:
        old, new = ((text or "").splitlines() for text in (self.before, self.after))
        was, now = (
            self.name if text is not None else "(none)" for text in (self.before, self.after)
        )
        return "\n".join(difflib.unified_diff(old, new, was, now, n=2, lineterm=""))

    def apply(self) -> None:
        path = (self.root / self.name).resolve()
        if self.after is None:
            path.unlink()
            with contextlib.suppress(OSError):
                for folder in path.relative_to(self.root).parents[:-1]:
                    (self.root / folder).rmdir()
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        draft.write_text(self.after, self.encoding, "backslashreplace", self.newline)
        if self.before is not None:
            shutil.copymode(path, draft)
        draft.replace(path)


def plan(root: Path, name: str, edit: Edit) -> Change | None:
    """None if the file is as it should be. Raises `Unusable`."""
    path = root / name
    try:
        if not path.resolve().is_relative_to(root):
            raise Unusable("it is a link to a place outside this repo")
        data = path.read_bytes() if path.exists() else b""
        encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
        before = data.decode(encoding).replace("\r\n", "\n") if path.exists() else None
    except UnicodeDecodeError:
        raise Unusable("it is not UTF-8") from None
    except (OSError, RuntimeError) as error:
        raise Unusable(f"it cannot be read ({error})") from None
    after, newline = edit(before), "\r\n" if b"\r\n" in data else "\n"
    if after is None and before and path.is_symlink():
        # Deleting its target would leave the link dangling.
        after = "{}\n" if name.endswith(".json") else ""
    return None if after == before else Change(root, name, before, after, encoding, newline)
