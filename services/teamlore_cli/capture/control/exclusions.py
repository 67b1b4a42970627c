"""The paths and texts that a repo never has captured.

A teammate commits the patterns, so none may take long to match. That is why they are no regular
expressions.
"""

import fnmatch
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

MARKER = "[REDACTED:listed]"

# Not compiled here, because every hook imports this module.
_WORD = r"""(?:\\\ |[^\s'"`=:;,|&<>()\[\]{}])+"""
_QUOTED = r"""'[^'\n]+'|"[^"\n]+"|`[^`\n]+`"""
# What a `*` before or after a text stands for: the rest of a word, a number or a host's name.
_START_OF_WORD = r"(?:(?<![\w.-])[\w.-]*)?"
_REST_OF_WORD = r"(?:\.?[\w-])*+"
_END_OF_SENTENCE = ".!?"
# The gateway tells things apart by these, or takes only certain values.
_UNTOUCHED_FIELDS = frozenset(
    "id sessionId scope scopeKey cwd repoPath role type action outcome status createdAt".split()
)


class PathPattern(NamedTuple):
    """A glob as in `.gitignore`, except that case does not matter."""

    # One glob for each folder or file name. `**` stands for any number of them.
    parts: list[str]
    is_from_root: bool

    @classmethod
    def parse(cls, pattern: str) -> "PathPattern":
        return cls(_parts_of(pattern), is_from_root="/" in pattern.rstrip("/"))

    def matches(self, names: list[str], *, anywhere: bool) -> bool:
        """Say whether it matches a path, or a folder that the path lies in."""
        # The places in the path at which the next part may match.
        places = set(range(len(names))) if anywhere or not self.is_from_root else {0}
        for part in self.parts:
            if not places:
                return False
            if part == "**":
                places = set(range(min(places), len(names)))
            else:
                places = {
                    place + 1
                    for place in places
                    if place < len(names) and fnmatch.fnmatchcase(names[place], part)
                }
        return bool(places)


class Exclusions:
    def __init__(self, paths: Sequence[str] = (), texts: Sequence[str] = ()) -> None:
        self.paths = list(paths)
        self.texts = list(texts)
        self._path_patterns = [PathPattern.parse(path) for path in paths]

    def __bool__(self) -> bool:
        return bool(self.paths or self.texts)

    def has_file(self, path: str) -> bool:
        """Say whether a file is left out. A relative path counts from the repo's root."""
        if self.without_texts(path) != path:
            return True
        return self._matches(path, anywhere=path.startswith(("/", "~", "../")))

    def are_named_in(self, command: str) -> bool:
        """Say whether any word of a command, or of its output, could name a listed path."""
        if not self.paths:
            return False
        words = {*re.findall(_WORD, command), *re.findall(_QUOTED, command)}
        return any(self._matches(_as_path(word), anywhere=True) for word in words)

    def clean(self, text: str) -> str:
        """Replace the listed texts, and the words that are listed paths."""
        if self.paths:
            text = re.sub(_WORD, self._replace_path, text)
        return self.without_texts(text)

    def clean_all(self, value: Any) -> Any:
        """Clean every string of a JSON value, at any depth."""
        if isinstance(value, str):
            return self.clean(value)
        if isinstance(value, list):
            return [self.clean_all(member) for member in value]
        if isinstance(value, dict):
            return {name: self._clean_field(name, member) for name, member in value.items()}
        return value

    def clean_branch(self, branch: str | None) -> str | None:
        """A branch such as `secrets/rotate` is no path, so only the texts apply."""
        return branch and self.without_texts(branch)

    def without_texts(self, text: str) -> str:
        for pattern in self._text_patterns:
            text = pattern.sub(MARKER, text)
        return text

    def _clean_field(self, name: str, value: Any) -> Any:
        if name == "branch" and isinstance(value, str):
            return self.clean_branch(value)
        return value if name in _UNTOUCHED_FIELDS else self.clean_all(value)

    def _replace_path(self, match: re.Match[str]) -> str:
        word = match[0].rstrip(_END_OF_SENTENCE)
        # In a sentence, the bare word "secrets" does not mean the folder.
        looks_like_path = any(sign in word for sign in "./\\")
        if looks_like_path and self._matches(_as_path(word), anywhere=True):
            return MARKER + match[0].removeprefix(word)
        return match[0]

    def _matches(self, path: str, *, anywhere: bool) -> bool:
        names = _parts_of(path)
        return any(pattern.matches(names, anywhere=anywhere) for pattern in self._path_patterns)

    @cached_property
    def _text_patterns(self) -> list[re.Pattern[str]]:
        # The longest go first, so that a shorter text does not leave half of one standing.
        texts = sorted(self.texts, key=len, reverse=True)
        return [re.compile(_expression_for(text), re.IGNORECASE) for text in texts]


def _expression_for(text: str) -> str:
    # An accent can be written in two ways.
    spellings = {unicodedata.normalize(form, text.strip("*")) for form in ("NFC", "NFD")}
    choices = [r"\s+".join(map(re.escape, spelling.split())) for spelling in sorted(spellings)]
    before = _START_OF_WORD if text.startswith("*") else ""
    after = _REST_OF_WORD if text.endswith("*") else ""
    return f"{before}(?:{'|'.join(choices)}){after}"


def _as_path(word: str) -> str:
    """Read a word as a path. `@` is how people attach a file to a prompt."""
    bare = word.strip("'\"`*").removeprefix("@").rstrip(_END_OF_SENTENCE)
    return bare.replace("\\ ", " ").replace("\\", "/")


def _parts_of(path: str) -> list[str]:
    names = unicodedata.normalize("NFC", path).lower().split("/")
    return [name for name in names if name not in ("", ".")]
