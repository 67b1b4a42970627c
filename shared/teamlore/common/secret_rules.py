"""What a secret looks like. `redaction` applies these rules, in their order.

Every pattern must run in linear time, so repeats are bounded or possessive (`*+`, `++`). The part
of a match to replace is its group `secret`.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

# A name that suggests a secret, such as `api_key`, `password` or `db_pass`.
SECRET_NAME = (
    r"(?:api[ _-]?key|access[_-]?key|account[_-]?key|private[_-]?key|secret[_-]?key"
    r"|(?:signing|encryption|master|license|service[_-]?role)[_-]?key"
    r"|secret|token|passw(?:or)?d|passphrase|credentials?"
    r"|[_-](?:pass|pwd)|\b(?:pass|pwd)(?==))"
)
_NAME_HINTS = ("key", "secret", "token", "pass", "pwd", "credential")
# In double quotes, single quotes or backticks, or bare.
_VALUE = r"""(?P<secret>"[^"\n]{1,4096}"|'[^'\n]{1,4096}'|`[^`\s]{1,4096}`|[^\s"'`]{1,4096})"""
# A secret's name, a sign and a value, as in `API_KEY=...` or `"token": "..."`.
_ASSIGNMENT = (
    rf"(?P<name>(?i:{SECRET_NAME})|_KEY)"
    r"(?P<suffix>(?:[_\d]\w{0,30}+|[A-Z][a-z]\w{0,30}+)?)"  # _PROD in TOKEN_PROD
    r"(?:\\?[\"']\]?|\*\*|`)?"  # What closes a quoted or emphasised name.
    r"(?:: ?[\w\[\]]{3,20}(?= ?= ))?"  # A type, as in `token: str = ...`
    r"(?P<sign>[ \t]{0,8}(?::=|=>|=|:(?:\*\*)?)[ \t]{0,8})"
    rf"(?![=:])\\?{_VALUE}"
)
# A suffix that makes a name describe a secret and not hold one: `TOKEN_FILE`, `password_field`.
_DESCRIPTIVE_SUFFIX = re.compile(
    r"(?:^|_|(?=[A-Z][a-z]))(?i:file(?:name)?|path|dir(?:ectory)?|url|uri|name|type|kind|ttl"
    r"|expir[a-z]*|limit|count|len(?:gth)?|size|header|field|env|ref|label|prefix|endpoint|id)s?"
    r"(?:$|_|(?=[A-Z][a-z]))"
)
# A reference to a secret, or a stand-in for one.
_PLACEHOLDER = re.compile(
    r"\[REDACTED:"
    r"|\$[{(]|\$[A-Za-z_]+$|\$[A-Z][A-Z0-9_]*$"  # ${TOKEN}, $(cat token), $TOKEN
    r"|<|\{\{|\{\w*\}$|%[s(]"  # <token>, {{ token }}, {token}, %s
    r"|[*x.…]+$|your[_ -]"  # xxxx, your-key
    r"|(?i:true|false|null|none|nil|undefined|string|str|bytes|required|optional)$"
    r"|[~.]?/[a-z./]+$"  # A path.
)
# Source code that computes a value, and so is not the secret itself.
_CODE = re.compile(
    r"[a-z_][A-Za-z_.]*[(\[]"  # load(, os.environ[
    r"|[A-Z][a-z]{2}[A-Za-z_.]*[(\[<]"  # Secret(, Optional[
    r"|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+$"  # settings.token
    r"|[(\[{=>]"
)
_PASSWORD_VARIABLE = re.compile("(?:^|_)passw(?:or)?d$", re.IGNORECASE)

_MIN_SECRET_CHARS = 3
# A shorter number is a count, as in `token=4096`.
_MIN_NUMERIC_SECRET_DIGITS = 12
_MIN_RANDOM_ALPHANUMERIC_CHARS = 6
_MIN_RANDOM_WORD_CHARS = 20


def is_literal(value: str) -> bool:
    """Say whether a value could be a real secret, and is not a placeholder like `$TOKEN`."""
    return len(value) >= _MIN_SECRET_CHARS and not _PLACEHOLDER.match(value)


def _looks_random(value: str) -> bool:
    has_digits = any(character.isdigit() for character in value)
    has_letters = any(character.isalpha() for character in value)
    if has_digits and has_letters and len(value) >= _MIN_RANDOM_ALPHANUMERIC_CHARS:
        return True
    return len(value) >= _MIN_RANDOM_WORD_CHARS and "_" not in value and "/" not in value


def _is_any_literal(_: re.Match[str], value: str) -> bool:
    return is_literal(value)


def _is_random_literal(_: re.Match[str], value: str) -> bool:
    return is_literal(value) and _looks_random(value) and not _CODE.match(value)


def _is_assigned_secret(match: re.Match[str], value: str) -> bool:
    """Tell `token = "f3a9…"` from `token = next_token` and from prose such as `token: expired`."""
    name = match["name"]
    suffix = match["suffix"]
    is_password = name.lower().lstrip("_-").startswith(("pass", "pwd"))
    if not is_literal(value) or _DESCRIPTIVE_SUFFIX.search(suffix):
        return False
    if value.isdigit() and not is_password and len(value) < _MIN_NUMERIC_SECRET_DIGITS:
        return False
    if match["secret"].startswith(('"', "'")):
        # A quoted value is a secret, unless the name is like `token_hint` and the value is plain.
        return name.isupper() or not suffix or _looks_random(value)
    if _CODE.match(value):
        return False
    is_exactly_password = is_password and not suffix
    surely_names_a_secret = name.isupper() or is_exactly_password
    if surely_names_a_secret and _is_a_setting(match):
        # In `connect(password=password)` the value is a variable.
        is_variable = value.isidentifier() and _PASSWORD_VARIABLE.search(value)
        return not is_variable
    return _looks_random(value)


def _is_a_setting(match: re.Match[str]) -> bool:
    """Say whether an assignment is written as in a `.env` file or in YAML."""
    if match["sign"] == "=":
        return True
    next_character = match.string[match.end() : match.end() + 1]
    return match["sign"].strip() == ":" and next_character in ("", "\n", "\r")


class Rule(NamedTuple):
    # The kind in `[REDACTED:<kind>]`.
    kind: str
    # The pattern runs only on text that holds one of these, in lower case.
    hints: tuple[str, ...]
    # Compiled on first use, so that a hook pays only for the rules that its text needs.
    pattern: str
    # Given a match and its value without quotes, it says whether that really is a secret.
    confirm: Callable[[re.Match[str], str], bool] = _is_any_literal


def _vendor_token(kind: str, hints: tuple[str, ...], pattern: str) -> Rule:
    """Make the rule for a token with a known prefix, such as `ghp_`."""
    return Rule(kind, hints, rf"(?<![A-Za-z0-9_-])(?P<secret>{pattern})")


RULES = (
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
    _vendor_token("aws_key", ("akia", "asia"), r"(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    _vendor_token(
        "github_token",
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        r"(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})",
    ),
    _vendor_token("teamlore_token", ("tlore_",), r"tlore_[\w-]{40,}"),
    _vendor_token("gitlab_token", ("glpat-",), r"glpat-[\w-]{16,}"),
    _vendor_token("slack_token", ("xox", "xapp-"), r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}"),
    _vendor_token(
        "api_key", ("sk-",), r"sk-(?:(?:ant|proj|or)-[\w-]{12,}|(?=[a-z_-]*+[A-Z\d])[\w-]{20,})"
    ),
    _vendor_token(
        "api_key",
        ("k_live_", "k_test_", "whsec_"),
        r"(?:[sr]k_(?:live|test)|pk_live|whsec)_\w{12,}",
    ),
    _vendor_token("api_key", ("aiza", "ya29."), r"(?:AIza[\w-]{30,}|ya29\.[\w-]{20,})"),
    _vendor_token(
        "api_key", ("hf_", "npm_", "gsk_", "xai-"), r"(?:hf_|npm_|gsk_|xai-)[A-Za-z0-9]{30,}"
    ),
    _vendor_token(
        "api_key", ("pypi-ag", "sg."), r"(?:pypi-Ag[\w-]{40,}|SG\.[\w-]{16,}\.[\w-]{30,})"
    ),
    _vendor_token("jwt", ("eyj",), r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}"),
    Rule(
        "webhook",
        ("hooks.slack.com", "/api/webhooks/"),
        r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]+)",
    ),
    Rule(
        "password",
        ("://",),
        # postgres://user:PASSWORD@host
        r"://[^\s:/@\[]{0,200}:(?!\d+[/?])(?P<secret>[^\s/]{1,300}|[^\s@]{1,100})@",
    ),
    Rule(
        "token",
        ("://",),
        # https://TOKEN@host
        r"://(?P<secret>[\w-]{16,300})@",
        _is_random_literal,
    ),
    Rule(
        "token",
        ("bearer", "authorization"),
        # Authorization: Bearer TOKEN
        (
            r"(?i:\bbearer|authorization[\"']?: *[\"']?(?:basic|token)) +"
            r"(?P<secret>[\w.~+/=-]{8,})"
        ),
        _is_random_literal,
    ),
    Rule(
        "password",
        ("curl ", "mysql", "sshpass", " login "),
        # curl -u user:PASSWORD, mysql -pPASSWORD, sshpass -p PASSWORD, docker login -p PASSWORD
        (
            r"(?:curl [^\n]{0,300}?(?:-u|--user) +[\"']?[^\s:]{1,100}:|mysql\w* [^\n]{0,200}? -p"
            r"|sshpass +-p *[\"']?|(?:docker|podman|az|oc) login [^\n]{0,200}?(?<= )-p +[\"']?)"
            r"(?P<secret>[^\s\"']+)"
        ),
    ),
    Rule(
        "secret",
        _NAME_HINTS,
        _ASSIGNMENT,
        _is_assigned_secret,
    ),
    Rule(
        "secret",
        _NAME_HINTS,
        # --api-key SECRET, "the token is SECRET", or ENV MY_TOKEN SECRET
        (
            rf"(?:(?i:--[a-z-]{{0,20}}{SECRET_NAME}|{SECRET_NAME} is:?|_{SECRET_NAME})"
            rf"|_KEY) {_VALUE}"
        ),
        _is_random_literal,
    ),
    Rule(
        "secret",
        _NAME_HINTS,
        # As a Kubernetes variable, an XML element, a call's two arguments, or in SQL.
        rf"(?i:{SECRET_NAME})(?:[\"']?\s{{1,40}}value: +[\"']?|>|[\"'], ?[\"']|(?<=PASSWORD) ')"
        r"(?P<secret>[^\s\"'<]{8,4096})",
        _is_random_literal,
    ),
    Rule(
        "token",
        ("cookie:", '"auth"', "-key-data"),
        # A cookie's value, a login in Docker's configuration, or a key in a kubeconfig.
        r"(?:(?i:cookie): *[\w.-]{1,60}=|\"auth\": ?\"|-key-data: +)(?P<secret>[^\s\"';]{16,})",
        _is_random_literal,
    ),
)
