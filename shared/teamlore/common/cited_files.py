"""Find the files that a text names, and the states that such a file can be in."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

# How a file in a checkout compares with what a text cited.
UNCHANGED = "unchanged"
CHANGED = "changed"
GONE = "gone"
# The characters that a briefing reserves after a line, for a client to insert one of those states.
MARK_CHARS = len(f" [file {UNCHANGED}]")

# The id of a git commit or blob.
OBJECT_ID = r"[0-9a-f]{7,64}"
# Used in place of a blob id when the file was changed again before its content could be hashed.
OVERWRITTEN = "0" * 40
# Used in place of a blob id when the file was deleted.
DELETED = "deleted"

MAX_FILES = 50
_MAX_PATH_CHARS = 300
_MAX_CHARS_READ = 20_000
_JOINERS = "\u200c\u200d"
_FILE_NAME_PATTERN = re.compile(
    r"[^.@+/-][./][^\W\d]"  # src/app, app.py, but not 1.5
    r"|^\.[a-z]"  # .env
    r"|^[A-Z]\w+file$"  # Makefile
)
# These patterns are not compiled here, because hooks import this module and seldom need them.
# A letter of any script but Latin. Such words and particles may touch a file's name.
_NOT_LATIN = "[^\x00-\u036f\u1e00-\u1eff]"
_AFTER_AN_EXTENSION = rf"(\.[A-Za-z][A-Za-z0-9]*)(?=-?{_NOT_LATIN})(?!{_NOT_LATIN}*/)"
# Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff]"


def mentioned_paths(text: str) -> list[str]:
    """List the words of a text that could be files. Only a checkout can tell which are."""
    paths = []
    for word in _words(text[:_MAX_CHARS_READ]):
        # In an agent's prompt, `@src/app.py` attaches that file.
        path = word.rstrip(".").removeprefix("@").removeprefix("./")
        if len(path) <= _MAX_PATH_CHARS and _FILE_NAME_PATTERN.search(path):
            paths.append(path)
    return list(dict.fromkeys(paths))[:MAX_FILES]


def ending_in(word: str, paths: Iterable[str]) -> list[str]:
    """Return `["src/app.py"]` for `app.py` if exactly one path ends in it, or else `[]`.

    In a script without spaces, the word may begin with some of the sentence before the name.
    """
    if word.isascii():
        # `mentioned_paths` also takes the `@` from a folder such as `@types`.
        endings = (f"/{word}", f"/@{word}")
        matches = [path for path in paths if f"/{path}".endswith(endings)]
        return matches if len(matches) == 1 else []

    # macOS may spell an accent as two characters.
    rooted = {path: unicodedata.normalize("NFC", f"/{path}") for path in paths}
    for name in _possible_names(unicodedata.normalize("NFC", word)):
        if matches := [path for path in rooted if rooted[path].endswith(f"/{name}")]:
            return matches if len(matches) == 1 else []
    return []


def _words(text: str) -> Iterator[str]:
    # `\w` lacks the accents and vowel signs that are characters of their own.
    marks = "".join(sorted(char for char in set(text) if unicodedata.category(char)[0] == "M"))
    for word in re.findall(rf"[\w{marks}{_JOINERS}.@+/-]+", text):
        if word.isascii():
            yield word
            continue
        for part in re.sub(_AFTER_AN_EXTENSION, r"\1 ", word).split():
            yield part
            yield from _latin_names_in(part)


def _latin_names_in(word: str) -> Iterator[str]:
    """Yield what may be a name inside other text, as `docs/a.md` is in `见docs/a.md`."""
    for run in re.finditer(rf"(?:(?!{_NOT_LATIN}).)+", word):
        is_part_of_a_path = run[0].startswith("/") or "/" in word[: run.start()]
        is_only_an_extension = run.end() == len(word) and re.fullmatch(r"\.\w{1,4}", run[0])
        if not is_part_of_a_path and not is_only_an_extension:
            yield run[0].lstrip("-")


def _possible_names(word: str) -> list[str]:
    """List the word and, longest first, what follows each of its letters of an unspaced script."""
    return [word, *(word[letter.end() :] for letter in re.finditer(_UNSPACED, word))]
