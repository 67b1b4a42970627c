"""Split a line of shell into its simple commands, each with the folder that it runs in."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

_OPERATOR = re.compile(r"[;&|()]+")
_REDIRECTION = re.compile(r"&*[<>][<>&|]*")
_ASSIGNMENT = re.compile(r"(?P<name>[A-Za-z_]\w*)=(?P<value>.*)")
_VARIABLE = re.compile(r"\$\{?(?P<name>\w+)\}?")
_NEW_TEMPORARY_FOLDER = re.compile(r"\$\(mktemp\b[^()]*\)|`mktemp\b[^`]*`")
# Stands for a folder whose name only the shell knew.
_SOME_TEMPORARY_FOLDER = "/tmp/mktemp"
# What the shell expands, and the mark of a word that was cut short.
_NOT_LITERAL = re.compile(r"[$`*?{…]|^~")
# How an absolute path starts on any system. Examples: "/srv", "C:/srv"
_ANCHOR = re.compile(r"[/\\]|[A-Za-z]:")
_MAX_VALUE_CHARS = 4_096
_OPENS_A_BRANCH = frozenset({"if", "case", "for", "while", "until"})


class Step(NamedTuple):
    """One simple command. For git, the options before the subcommand are left out."""

    words: list[str]
    # None after a `cd` whose target is not known.
    folder: str | None
    # True if the line can succeed without running it.
    is_conditional: bool

    def path_of(self, word: str) -> str | None:
        """Return the absolute path that a word names, if that can be told."""
        return _resolve(self.folder, word)


def steps_in(line: str, start_folder: str) -> Iterator[Step]:
    """Yield the steps of a line, apart from those that only change the folder or set a variable."""
    folder: str | None = start_folder
    outside_subshells: list[str | None] = []
    variables = {"TMPDIR": _SOME_TEMPORARY_FOLDER}
    has_branched = False

    for operator, raw_words in _simple_commands(line):
        for character in operator:
            if character == "(":
                outside_subshells.append(folder)
            elif character == ")" and outside_subshells:
                folder = outside_subshells.pop()
        words = _expand(raw_words, variables)
        if not words:
            continue
        if words[0] in _OPENS_A_BRANCH:
            has_branched = True
        is_conditional = has_branched or "||" in operator

        if words[0] in ("cd", "pushd", "popd"):
            has_target = len(words) > 1 and words[-1] != "-"
            folder = _resolve(folder, words[-1]) if has_target else None
        elif words[0] == "git":
            yield _git_step(words, folder, is_conditional=is_conditional)
        else:
            yield Step(words, folder, is_conditional)


def joined(folder: str, path: str) -> str:
    """Join two paths of any system, with forward slashes. An absolute `path` stands alone."""
    if not _ANCHOR.match(path):
        path = f"{folder}/{path}"
    return posixpath.normpath(path.replace("\\", "/"))


def _resolve(folder: str | None, word: str) -> str | None:
    if _NOT_LITERAL.search(word):
        return None
    if folder is None and not _ANCHOR.match(word):
        return None
    return joined(folder or "", word)


def _simple_commands(line: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the words of each command, without redirections, after the operator before it."""
    operator = ""
    words: list[str] = []
    tokens = _tokens(_NEW_TEMPORARY_FOLDER.sub(_SOME_TEMPORARY_FOLDER, line))
    for token in tokens:
        if _REDIRECTION.fullmatch(token):
            next(tokens, None)
            # As in `2>&1`.
            if words and words[-1] in ("1", "2"):
                words.pop()
        elif _OPERATOR.fullmatch(token):
            yield operator, words
            operator = token
            words = []
        else:
            words.append(token)
    yield operator, words


def _tokens(line: str) -> Iterator[str]:
    # A backslash before a letter is a Windows path's, and no escape.
    lexer = shlex.shlex(re.sub(r"\\(?=\w)", "/", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        yield from lexer
    except ValueError:
        # The line was shortened inside a quotation.
        return


def _expand(words: list[str], variables: dict[str, str]) -> list[str]:
    """Fill in the variables that the line has set, and take its new assignments into them."""
    expanded: list[str] = []
    for raw_word in words:
        word = _VARIABLE.sub(lambda use: variables.get(use["name"], use[0]), raw_word)
        assignment = None if expanded else _ASSIGNMENT.fullmatch(word)
        if assignment:
            value = assignment["value"]
            # A few of `a=$a$a` would fill the memory. What is left of such a value is no literal.
            variables[assignment["name"]] = value if len(value) <= _MAX_VALUE_CHARS else "…"
        elif expanded or word not in ("export", "{"):
            expanded.append(word)
    return expanded


def _git_step(words: list[str], folder: str | None, *, is_conditional: bool) -> Step:
    rest = words[1:]
    while rest and rest[0].startswith("-"):
        option = rest.pop(0)
        if option in ("-C", "-c") and rest:
            value = rest.pop(0)
            if option == "-C":
                folder = _resolve(folder, value)
    return Step(["git", *rest], folder, is_conditional)
