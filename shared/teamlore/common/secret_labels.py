"""Find a secret by the name that it is assigned to, or by the words before it.

Each pattern has a function beside it, which says whether a match really is a secret.
"""

import re

from teamlore.common.secret_values import is_code, is_literal, looks_generated, looks_random

# A name that suggests a secret, such as `api_key`, `password` or `db_pass`.
SECRET_NAME = (
    # The first two letters of every name below. They rule out most places in a text at once.
    r"(?=[acehjlmpst_-][aceimnoprw])"
    r"(?:api[ _-]?key|access[_-]?key|account[_-]?key|private[_-]?key|secret[_-]?key"
    r"|(?:signing|encryption|master|license|service[_-]?role|jwt|hmac)[_-]?key"
    r"|secret|token|passw(?:or)?d|passphrase|credentials?"
    r"|[_-](?:pass|pwd)|\b(?:pass|pwd)(?==))"
)
NAME_HINTS = (
    *("key", "secret", "token", "credential", "pwd"),
    # A bare "pass" would match every report of a test.
    *("passw", "passphrase", "_pass", "-pass", "pass="),
)
# In double quotes, single quotes or backticks, or bare.
VALUE = r"""(?P<secret>"[^"\n]{1,4096}"|'[^'\n]{1,4096}'|`[^`\s]{1,4096}`|[^\s"'`]{1,4096})"""

_SUFFIX_SIGN_AND_VALUE = (
    r"(?P<suffix>(?:[_\d]\w{0,30}+|[A-Z][a-z]\w{0,30}+)?)"  # _PROD in TOKEN_PROD
    r"(?:\\?[\"']\]?|\*\*|`)?"  # What closes a quoted or emphasised name.
    r"(?:: ?[\w\[\]]{3,20}(?= ?= ))?"  # A type, as in `token: str = ...`
    r"(?P<sign>[ \t]{0,8}(?::=|=>|=|:(?:\*\*)?)[ \t]{0,8})"
    rf"(?![=:])\\?{VALUE}"
)
# A suffix that makes a name describe a secret and not hold one: `TOKEN_FILE`, `password_field`.
_DESCRIPTIVE_SUFFIX = (
    r"(?:^|_|(?=[A-Z][a-z]))(?i:file(?:name)?|path|dir(?:ectory)?|url|uri|name|type|kind|ttl"
    r"|expir[a-z]*|limit|count|len(?:gth)?|size|header|field|env|ref|label|prefix|endpoint|id)s?"
    r"(?:$|_|(?=[A-Z][a-z]))"
)
# What lies between two strings, as ` + key + ` does in `"token=" + key + "&q="`.
_BETWEEN_STRINGS = r" *[+,.%;)&|]+ |\+[\w.()]+\+$"
_PASSWORD_VARIABLE = r"(?i)(?:^|_)passw(?:or)?d$"
# A shorter number is a count, as in `token=4096`.
_MIN_NUMERIC_SECRET_DIGITS = 12

# API_KEY=..., "token": "..."
ASSIGNMENT = rf"(?P<name>(?i:{SECRET_NAME})){_SUFFIX_SIGN_AND_VALUE}"


def is_assigned_secret(match: re.Match[str], value: str) -> bool:
    """Tell `token = "f3a9…"` from `token = next_token` and from prose such as `token: expired`."""
    name = match["name"]
    suffix = match["suffix"]
    is_password = name.lower().lstrip("_-").startswith(("pass", "pwd"))
    if not _assigns_a_literal(match, value):
        return False
    if value.isdigit() and not is_password and len(value) < _MIN_NUMERIC_SECRET_DIGITS:
        return False
    if _is_quoted(match):
        # A quoted value is a secret, unless the name is like `token_hint` and the value is plain.
        return name.isupper() or not suffix or looks_random(value)
    is_exactly_password = is_password and not suffix
    surely_names_a_secret = name.isupper() or is_exactly_password
    if surely_names_a_secret and _is_a_setting(match):
        # In `connect(password=password)` the value is a variable.
        is_variable = value.isidentifier() and re.search(_PASSWORD_VARIABLE, value)
        return not is_variable
    return looks_random(value)


# SENTRY_KEY=..., openaiKey = "...", X-Auth-Key: ..., and not `monkey` or a bare `key`.
KEY_ASSIGNMENT = rf"(?P<name>[_-](?i:key)|Key(?<=[a-z\dI]Key)){_SUFFIX_SIGN_AND_VALUE}"
# The word before `key` in a name that holds no secret. Azure's primary and storage keys do.
_HARMLESS_KIND_OF_KEY = (
    r"(?i)(?:cache|sort|partition|foreign|row|object|idempotency|dedupe?|query|lookup"
    r"|public|pub|publishable|websocket)$"
)
_MAX_KIND_OF_KEY_CHARS = 12


def is_assigned_key(match: re.Match[str], value: str) -> bool:
    """Tell `SENTRY_KEY=f3a9…` from `THEME_KEY = "theme"`. Most keys only look something up."""
    start_of_kind = max(match.start() - _MAX_KIND_OF_KEY_CHARS, 0)
    if re.search(_HARMLESS_KIND_OF_KEY, match.string[start_of_kind : match.start()]):
        return False
    if not _assigns_a_literal(match, value):
        return False
    if looks_generated(value):
        return True
    if match["name"] != "_KEY" or re.search(r"[-_.:/]", value):
        return False
    if value.isdigit():
        return len(value) >= _MIN_NUMERIC_SECRET_DIGITS
    # A single word is a secret only in a `.env` file.
    return looks_random(value) or match["sign"] == "="


def _assigns_a_literal(match: re.Match[str], value: str) -> bool:
    if not is_literal(value) or re.search(_DESCRIPTIVE_SUFFIX, match["suffix"]):
        return False
    if _is_quoted(match):
        return not re.match(_BETWEEN_STRINGS, value)
    return not is_code(value)


def _is_quoted(match: re.Match[str]) -> bool:
    return match["secret"].startswith(('"', "'"))


def _is_a_setting(match: re.Match[str]) -> bool:
    """Say whether an assignment is written as in a `.env` file or in YAML."""
    if match["sign"] == "=":
        return True
    return match["sign"].strip() == ":" and _ends_a_line(match)


def _ends_a_line(match: re.Match[str]) -> bool:
    next_character = match.string[match.end() : match.end() + 1]
    return next_character in ("", "\n", "\r")


# "Password", and then "key" or "token", in the languages that programmers write most.
_PASSWORD_WORDS = (
    *("password", "passphrase", "passwort", "kennwort", "wachtwoord", "lösenord", "mot de passe"),
    *("contraseña", "senha", "hasło", "heslo", "şifre", "mật khẩu", "kata sandi", "пароль"),
    *("密码", "密碼", "口令", "パスワード", "비밀번호", "पासवर्ड", "كلمة المرور", "סיסמה"),
)
_KEY_WORDS = (
    *("token", "secret", "credential", "schlüssel", "clé", "clave", "chave", "chiave"),
    *("klucz", "ключ", "токен", "секрет", "密钥", "秘钥", "金鑰", "令牌", "キー", "トークン"),
    *("토큰", "api 키"),
)
LABEL_HINTS = ("key", *_PASSWORD_WORDS, *_KEY_WORDS)
_LABEL = (
    rf"(?i:(?P<password>{'|'.join(_PASSWORD_WORDS)})"
    rf"|(?:api|access|secret|private|license|auth) ?key|(?<![a-z])(?P<key>key)"
    rf"|{'|'.join(_KEY_WORDS)})"
)
# " for the staging db"
_PURPOSE = (
    r"(?: (?i:for|of|to|on|für|pour|para|de|del|do|da|от|для|к|api)(?: [^\s:：]{1,30}+){0,5}?)?"
)
_LINK = r"(?P<link> ?[:：＝是为為は는은]| (?:is|ist|est|es|é|это|[-–—=])(?=[\s:]):?)"
# Spaces, emphasis, quotes or the start of a code block. The value may be on a later line.
_GAP = r"(?:[\s*\"'“”«»「]|```[a-z]{0,10}\n|`){0,12}+"
# Only ASCII, since in some scripts no space comes before the next word.
_LABELLED_VALUE = r"(?P<secret>[!#-&(-_a-~]{6,4096})"

# "here's my api key ...", "the password for the db is ...", "Passwort: ..."
LABELLED = rf"{_LABEL}(?:\*\*)?(?:{_PURPOSE}{_LINK}|(?=\s)){_GAP}{_LABELLED_VALUE}"
# What else may follow a label: a URL, a path, a file's name, or the next setting.
_PLACE_OR_SETTING = (
    r"\w+://|[~.]{0,2}/[\w.-]+/|[\w./-]+\.[a-z]{2,4}(?::\d+)?$|[A-Z\d_]+=[^=]|[\w-]+:$"
)
_HASH_OR_UUID = r"(?i)[0-9a-f-]+"


def is_labelled_secret(match: re.Match[str], value: str) -> bool:
    """Judge a value in prose, where the word after a label is seldom the secret."""
    if not is_literal(value) or is_code(value) or re.match(_PLACE_OR_SETTING, value):
        return False
    if match["password"] and match["link"] and re.search(r"\d", value):
        # After `if not password:`, the next line is code.
        starts_a_longer_line = "\n" in match[0] and not _ends_a_line(match)
        return looks_generated(value) if starts_a_longer_line else looks_random(value)
    if match["key"] and re.fullmatch(_HASH_OR_UUID, value):
        # With no "api" or the like before it, this is the key of a row or of a cache.
        return False
    return looks_generated(value)
