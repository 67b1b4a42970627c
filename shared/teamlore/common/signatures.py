"""Reduce a failed command's output to signatures, which are the same wherever that failure occurs.

A signature is a linter's rule, as in `lint: errcheck`, a test's name, as in `test: test_login`, or
an error's message without its paths, numbers and addresses. Hooks import this module, so it uses
only the standard library.
"""

import hashlib
import re
from collections import namedtuple

from teamlore.common import error_lines
from teamlore.common.error_lines import ErrorLine
from teamlore.common.redaction import redact
from teamlore.common.text import one_line, printable, storable

LINT_PREFIX = "lint: "
TEST_PREFIX = "test: "
# The one signature of every formatter's complaint.
UNFORMATTED = f"{LINT_PREFIX}format"
MAX_SIGNATURES = 5
MAX_CHARS = 160
# Of a long output, only this much of each end is looked at.
OUTPUT_EDGE_CHARS = 20_000

# `text` is the error as a person would search for it, with its names and numbers.
Error = namedtuple("Error", "kind signature text")

_MAX_BY_KIND = {
    error_lines.LINT: 5,
    error_lines.CODE: 3,
    error_lines.WARNING: 2,
    error_lines.TOOL: 2,
    error_lines.TEST: 2,
}
_DIGEST_CHARS = 16

# One linter of several in a runner may have rules of its own, as in `G304: Potential file …`.
_INNER_RULE = r"([A-Za-z][\w-]+): "
_URL = r"\b[a-z][a-z+]{1,10}://[^\s'\"`)]+|\b[\w.+-]{1,256}+@[a-z][\w.-]+(?::[\w./-]+)?"
_PATH = r"(?<![\w@~.+/\\-])(?:[A-Z]:)?[\w@~.+-]*(?:[/\\][\w@~.+*-]*)+(?::\d+)*"
_ON_ONE_MACHINE = r"[/\\~]|\.\.?[/\\]|[A-Z]:"
_ABOUT_A_PACKAGE = r"(?i)\b(?:module|package(?![.-])|import(?:ed)?|dependency|load such file)\b"
_ABOUT_A_MISSING_FILE = r"(?i)no such file|ENOENT"
_VARYING = (
    (r"(?:\b\d{1,3}(?:\.\d{1,3}){3}|\blocalhost|\[?::1\]?)(?::\d+)?", "<address>"),
    (r"\b0x[0-9a-fA-F]+|\b(?=[a-f-]{0,64}+\d)[0-9a-f][0-9a-f-]{6,}\b", "<id>"),
    (r"(?<!HTTP )(?<![\w./])v?\d+(?:[.:]\d+)*(?:[mµn]?s|[mh]|[kKMG]i?B)?\b", "N"),
)

# What a runner adds after the real error, and what only points elsewhere.
_SUMMARY = (
    r"(?i)exit(?:ed)?(?: with)? (?:code|status)|non-zero exit|^(?:task|script|command|recipe)\b"
    r".*\bfailed|could not compile|aborting due to|failed to push some refs|too many errors"
    r"|for more (?:info|detail)|--verbose|re-run |\[Help N\]|^lifecycle script|^(?:in )?workspace "
    r"|^location |RUN_FIRST_FAIL|^(?:ls|cat|cd|grep|rg|find|head|tail|wc|rm|cp|mv|sed|stat): "
)
_EMPTY_WORDS = frozenset(
    "a an and at build check checks code command compilation error errors exception exit fail "
    "failed failure failures fatal for found id in is issues job lint n not occurred of one or "
    "path problems process run some something status step task test tests the there to unknown "
    "url address was went were with wrong".split()
)


def signatures_of(output: str) -> list[str]:
    """List the signatures of a failed command's output, the most telling first."""
    return [error.signature for error in errors_in(output)]


def digest_of(signature: str) -> str:
    return hashlib.sha256(storable(signature).encode()).hexdigest()[:_DIGEST_CHARS]


def errors_in(output: str) -> list[Error]:
    """List the distinct errors in a failed command's output, redacted, the most telling first."""
    text = printable(storable(edges_of(output)))
    if "<private" in text.lower():
        # Such a span may cover several lines. Other secrets are redacted line by line.
        text = redact(text)

    by_kind: dict[str, dict[str, Error]] = {kind: {} for kind in _MAX_BY_KIND}
    for line in error_lines.error_lines_in(text):
        errors = by_kind[line.kind]
        if len(errors) < _MAX_BY_KIND[line.kind] and (error := _describe(line)):
            errors.setdefault(error.signature, error)
    return [error for errors in by_kind.values() for error in errors.values()][:MAX_SIGNATURES]


def edges_of(output: str) -> str:
    """Cut the middle out of a long output."""
    if len(output) <= 2 * OUTPUT_EDGE_CHARS + 1:
        return output
    return f"{output[:OUTPUT_EDGE_CHARS]}\n{output[-OUTPUT_EDGE_CHARS:]}"


def _describe(line: ErrorLine) -> Error | None:
    """Return None for a line that says nothing."""
    message = re.sub(r"^(E\d+)\]", r"\1", redact(line.message))
    text = one_line(re.sub(_PATH, _without_local_folders, message), MAX_CHARS)
    if line.kind == error_lines.TEST:
        return Error(line.kind, one_line(TEST_PREFIX + _generalised(message), MAX_CHARS), text)
    if line.rule:
        rule = redact(line.rule)
        inner_rule = re.match(_INNER_RULE, message)
        name = f"{rule} {inner_rule[1]}" if inner_rule and rule.islower() else rule
        signature = one_line(LINT_PREFIX + name, MAX_CHARS)
        return Error(line.kind, signature, f"{text} ({rule})" if text else rule)

    signature = one_line(_generalised(message), MAX_CHARS)
    words = set(re.findall(r"[^\W\d]+", signature.lower()))
    if words <= _EMPTY_WORDS or re.search(_SUMMARY, signature):
        return None
    return Error(line.kind, signature, text)


def _generalised(message: str) -> str:
    """Replace what differs between machines and between runs."""
    # Shells word this in three ways.
    message = re.sub(r"^(\S+): (?:command )?not found$", r"command not found: \1", message)
    message = re.sub(r"^(CONFLICT \(.+?\)).*", r"\1", message)
    message = re.sub(_URL, "<url>", message)
    if re.search(_ABOUT_A_MISSING_FILE, message):
        # That file's name is the fault, as a missing package's is.
        message = re.sub(_PATH, lambda path: _last_part(path[0]), message)
    elif re.search(_ABOUT_A_PACKAGE, message):
        message = re.sub(_PATH, _package_or_placeholder, message)
    else:
        message = re.sub(_PATH, "<path>", message)
    for pattern, placeholder in _VARYING:
        message = re.sub(pattern, placeholder, message)
    return message.rstrip(" .:")


def _package_or_placeholder(match: re.Match[str]) -> str:
    return "<path>" if re.match(_ON_ONE_MACHINE, match[0]) else match[0]


def _without_local_folders(match: re.Match[str]) -> str:
    path = match[0]
    is_absolute = re.match(r"/(?!/)|~|[A-Z]:", path)
    return _last_part(path) if is_absolute else path


def _last_part(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1].partition(":")[0]
