"""Find secrets and `<private>` spans in text, and replace them with `[REDACTED:<kind>]`.

The rules use only the standard library and run in linear time, because every captured turn passes
through them on the laptop and again in the gateway. Redacting twice changes nothing.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

MARKER = "[REDACTED:"
_WORD_CHARS = 12

_SECRET_NAME = (
    r"(?:api[ _-]?key|access[_-]?key|account[_-]?key|private[_-]?key|secret[_-]?key"
    r"|(?:signing|encryption|master|license|service[_-]?role)[_-]?key"
    r"|secret|token|passw(?:or)?d|passphrase|credentials?"
    r"|[_-](?:pass|pwd)|\b(?:pass|pwd)(?==))"
)
_NAME_HINTS = ("key", "secret", "token", "pass", "pwd", "credential")
_VALUE = r"""(?P<secret>"[^"\n]{1,4096}"|'[^'\n]{1,4096}'|`[^`\s]{1,4096}`|[^\s"'`]{1,4096})"""
_QUOTES = "\"'`"
# `TOKEN_FILE` and `password_field` say something about a secret, and are not one.
_ABOUT_A_SECRET = re.compile(
    r"(?:^|_|(?=[A-Z][a-z]))(?i:file(?:name)?|path|dir(?:ectory)?|url|uri|name|type|kind|ttl"
    r"|expir[a-z]*|limit|count|len(?:gth)?|size|header|field|env|ref|label|prefix|endpoint|id)s?"
    r"(?:$|_|(?=[A-Z][a-z]))"
)

# A reference to a secret, or a stand-in for one.
_PLACEHOLDER = re.compile(
    r"\[REDACTED:|\$[{(]|\$[A-Za-z_]+$|\$[A-Z][A-Z0-9_]*$|<|\{\{|\{\w*\}$|%[s(]|[*x.…]+$|your[_ -]"
    r"|(?i:true|false|null|none|nil|undefined|string|str|bytes|required|optional)$|[~.]?/[a-z./]+$"
)
_CODE = re.compile(
    r"[a-z_][A-Za-z_.]*[(\[]|[A-Z][a-z]{2}[A-Za-z_.]*[(\[<]|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+$|[(\[{=>]"
)


def _is_literal(value: str) -> bool:
    return len(value) >= 3 and not _PLACEHOLDER.match(value)


def _is_assigned_secret(match: re.Match[str], value: str) -> bool:
    """Tell `token = "f3a9…"` from `token = next_token` and from prose such as `token: expired`."""
    name, suffix, sign = match["name"], match["suffix"], match["sign"]
    is_password = name.lower().lstrip("_-").startswith(("pass", "pwd"))
    if not _is_literal(value) or _ABOUT_A_SECRET.search(suffix):
        return False
    if value.isdigit() and not is_password and len(value) < 12:
        return False
    if match["secret"][0] in "\"'":
        return name.isupper() or not suffix or _looks_random(value)
    if _CODE.match(value):
        return False
    ends_the_line = match.string[match.end() : match.end() + 1] in ("", "\n", "\r")
    is_setting = sign == "=" or (sign.strip() == ":" and ends_the_line)
    if is_setting and (name.isupper() or (is_password and not suffix)):
        # In `connect(password=password)` the value is a variable.
        return not (value.isidentifier() and re.search("(?:^|_)passw(?:or)?d$", value, re.I))
    return _looks_random(value)


def _looks_random(value: str) -> bool:
    if len(value) >= 6 and any(c.isdigit() for c in value) and any(c.isalpha() for c in value):
        return True
    return len(value) >= 20 and "_" not in value and "/" not in value


def _is_random_literal(_: re.Match[str], value: str) -> bool:
    return _is_literal(value) and _looks_random(value) and not _CODE.match(value)


class Span(NamedTuple):
    kind: str
    start: int
    end: int


class Rule(NamedTuple):
    kind: str
    # The pattern runs only on text that holds one of these, in lower case.
    hints: tuple[str, ...]
    # Compiled on first use, so that a hook pays only for the rules that its text needs.
    pattern: str
    confirm: Callable[[re.Match[str], str], bool] = lambda _, value: _is_literal(value)


def _shape(kind: str, hints: tuple[str, ...], pattern: str) -> Rule:
    return Rule(kind, hints, (rf"(?<![A-Za-z0-9_-])(?P<secret>{pattern})"))


_RULES = (
    Rule(
        "private_key",
        ("private key",),
        # A key that was cut short has no END line.
        (
            r"(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
            r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{0,40}-----"
            r"|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,})*+))"
        ),
    ),
    _shape("aws_key", ("akia", "asia"), r"(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    _shape(
        "github_token",
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        r"(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})",
    ),
    _shape("teamlore_token", ("tlore_",), r"tlore_[\w-]{40,}"),
    _shape("gitlab_token", ("glpat-",), r"glpat-[\w-]{16,}"),
    _shape("slack_token", ("xox", "xapp-"), r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}"),
    _shape(
        "api_key", ("sk-",), r"sk-(?:(?:ant|proj|or)-[\w-]{12,}|(?=[a-z_-]*+[A-Z\d])[\w-]{20,})"
    ),
    _shape(
        "api_key",
        ("k_live_", "k_test_", "whsec_"),
        r"(?:[sr]k_(?:live|test)|pk_live|whsec)_\w{12,}",
    ),
    _shape("api_key", ("aiza", "ya29."), r"(?:AIza[\w-]{30,}|ya29\.[\w-]{20,})"),
    _shape("api_key", ("hf_", "npm_", "gsk_", "xai-"), r"(?:hf_|npm_|gsk_|xai-)[A-Za-z0-9]{30,}"),
    _shape("api_key", ("pypi-ag", "sg."), r"(?:pypi-Ag[\w-]{40,}|SG\.[\w-]{16,}\.[\w-]{30,})"),
    _shape("jwt", ("eyj",), r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}"),
    Rule(
        "webhook",
        ("hooks.slack.com", "/api/webhooks/"),
        (r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]+)"),
    ),
    Rule(
        "password",
        ("://",),
        (r"://[^\s:/@\[]{0,200}:(?!\d+[/?])(?P<secret>[^\s/]{1,300}|[^\s@]{1,100})@"),
    ),
    Rule("token", ("://",), (r"://(?P<secret>[\w-]{16,300})@"), _is_random_literal),
    Rule(
        "token",
        ("bearer", "authorization"),
        (
            r"(?i:\bbearer|authorization[\"']?: *[\"']?(?:basic|token)) +"
            r"(?P<secret>[\w.~+/=-]{8,})"
        ),
        _is_random_literal,
    ),
    Rule(
        "password",
        ("curl ", "mysql", "sshpass", " login "),
        (
            r"(?:curl [^\n]{0,300}?(?:-u|--user) +[\"']?[^\s:]{1,100}:|mysql\w* [^\n]{0,200}? -p"
            r"|sshpass +-p *[\"']?|(?:docker|podman|az|oc) login [^\n]{0,200}?(?<= )-p +[\"']?)"
            r"(?P<secret>[^\s\"']+)"
        ),
    ),
    Rule(
        "secret",
        _NAME_HINTS,
        (
            rf"(?P<name>(?i:{_SECRET_NAME})|_KEY)(?P<suffix>(?:[_\d]\w{{0,30}}+|[A-Z][a-z]\w{{0,30}}+)?)"
            r"(?:\\?[\"']\]?|\*\*|`)?(?:: ?[\w\[\]]{3,20}(?= ?= ))?"
            r"(?P<sign>[ \t]{0,8}(?::=|=>|=|:(?:\*\*)?)[ \t]{0,8})"
            rf"(?![=:])\\?{_VALUE}"
        ),
        _is_assigned_secret,
    ),
    Rule(
        "secret",
        _NAME_HINTS,
        (
            rf"(?:(?i:--[a-z-]{{0,20}}{_SECRET_NAME}|{_SECRET_NAME} is:?|_{_SECRET_NAME})"
            rf"|_KEY) {_VALUE}"
        ),
        _is_random_literal,
    ),
    Rule(
        "secret",
        _NAME_HINTS,
        # As a Kubernetes variable, an XML element, a call's two arguments, or in SQL.
        rf"(?i:{_SECRET_NAME})(?:[\"']?\s{{1,40}}value: +[\"']?|>|[\"'], ?[\"']|(?<=PASSWORD) ')"
        r"(?P<secret>[^\s\"'<]{8,4096})",
        _is_random_literal,
    ),
    Rule(
        "token",
        ("cookie:", '"auth"', "-key-data"),
        r"(?:(?i:cookie): *[\w.-]{1,60}=|\"auth\": ?\"|-key-data: +)(?P<secret>[^\s\"';]{16,})",
        _is_random_literal,
    ),
)
_HINTS = frozenset(hint for rule in _RULES for hint in rule.hints)
_SECRET_FIELD = re.compile(rf"{_SECRET_NAME}$|^authorization$", re.IGNORECASE)


def redact(text: str) -> str:
    # Roles and the names of fields repeat in every event.
    return _redacted_word(text) if len(text) <= _WORD_CHARS else _redacted(text)


@lru_cache(maxsize=1_024)
def _redacted_word(text: str) -> str:
    return _redacted(text)


def _redacted(text: str) -> str:
    if "<private" in text.lower():
        text = _replaced(text, _private_spans(text))
    for rule in _rules_for(text):
        text = _replaced(text, _spans(rule, text))
    return text


def find(text: str) -> list[Span]:
    """What `redact` would replace. Spans may overlap, and the more telling kind comes first."""
    return [
        *_private_spans(text),
        *(each for rule in _rules_for(text) for each in _spans(rule, text)),
    ]


def redact_field(name: str, value: str) -> str:
    """Redact a value in a JSON object, where the field's name may be the only clue."""
    if _SECRET_FIELD.search(name) and _is_literal(value):
        return f"{MARKER}secret]"
    return redact(value)


def _rules_for(text: str) -> list[Rule]:
    present = set(filter(text.lower().__contains__, _HINTS))
    return [rule for rule in _RULES if not present.isdisjoint(rule.hints)] if present else []


def _replaced(text: str, spans: Iterable[Span]) -> str:
    pieces: list[str] = []
    copied = 0
    for kind, start, end in spans:
        pieces += (text[copied:start], f"{MARKER}{kind}]")
        copied = end
    return "".join((*pieces, text[copied:]))


def _private_spans(text: str) -> Iterator[Span]:
    """A span that is never closed runs to the end."""
    start = depth = 0
    for tag in re.finditer(r"<(/?)private(?:\s[^<>]{0,200})?>", text, re.IGNORECASE):
        if not tag[1]:
            start, depth = start if depth else tag.start(), depth + 1
        elif depth and not (depth := depth - 1):
            yield Span("private", start, tag.end())
    if depth:
        yield Span("private", start, len(text))


def _spans(rule: Rule, text: str) -> Iterator[Span]:
    searched, pattern = 0, re.compile(rule.pattern)
    while match := pattern.search(text, searched):
        start, end = _value_span(match)
        if rule.confirm(match, text[start:end]):
            yield Span(rule.kind, start, end)
            searched = end
        else:
            # What was taken for a value may itself hold an assignment.
            searched = max(start, match.start() + 1)


def _value_span(match: re.Match[str]) -> tuple[int, int]:
    start, end = match.span("secret")
    raw = match["secret"]
    if raw[0] in _QUOTES:
        return start + 1, end - 1
    return start, start + len(raw.rstrip(".,;)}\\") or raw)
