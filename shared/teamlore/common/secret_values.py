"""Tell a value that could be a secret from a placeholder, a name or source code.

The patterns are compiled on first use, since hooks import this module and most texts need none.
"""

import re

# A reference to a secret, or a stand-in for one.
_PLACEHOLDER = (
    r"\[REDACTED:"
    r"|\$[{(]|\$[A-Za-z_]+$|\$[A-Z][A-Z0-9_]*$"  # ${TOKEN}, $(cat token), $TOKEN
    r"|<|\{\{|\{\w*\}$|%[s(]|\[[A-Z_ ]+\]$"  # <token>, {{ token }}, {token}, %s, [PAD]
    r"|[*xX.…]+$|your[_ -]"  # xxxx, your-key
    r"|(?i:true|false|null|none|nil|undefined|string|str|bytes|required|optional)$"
    r"|(?:same-origin|include|omit)$"  # The values of `credentials` in a call of `fetch`.
    r"|[~.]?/[a-z./]+$"  # A path.
)
# Source code that computes a value, and so is not the secret itself.
_CODE = (
    r"[a-z_][A-Za-z_.]*[(\[]"  # load(, os.environ[
    r"|[A-Z][a-z]{2}[A-Za-z_.]*[(\[<]"  # Secret(, Optional[
    r"|[&*]?[A-Za-z_]+(?:\.[A-Za-z_]\w*)+(?:$|[;{])"  # settings.token, &auth.Token{
    r"|\d+\.\d+[a-zµ]{0,2}\W*$"  # 1.5ms
    r"|[(\[{=>]"
)
# Words of programming whose digits are no sign of a secret.
_WORD_WITH_DIGITS = (
    r"(?:[Bb]ase|BASE)(?:32|58|64)|(?<![A-Za-z\d])b64|(?:[Ss]ha|SHA)-?(?:1|256|384|512)"
    r"|[Mm]d5|MD5|(?:[HRE]S|[hre]s)(?:256|384|512)|(?:[Uu]tf|UTF)-?(?:8|16)|(?:[Aa]es|AES)-?(?:128|256)"
    r"|[Aa]uth[02]|[Uu]uid[47]|[Aa]rgon2|[Pp]bkdf2|[Ee]d25519|[Ii]nt(?:8|16|32|64)"
    r"|(?<![A-Za-z\d])[sv]\d(?![a-z\d])"
)
# `get`, `User` and `ID` in `getUserID`.
_WORD_IN_A_NAME = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
# Words and numbers with hyphens between them, such as the name of a branch.
_SLUG = r"(?:(?:[A-Za-z][a-z]{0,15}+\d?|\d{1,8})[-_]){2,}+(?:[a-z]{1,16}\d?|\d{1,8})"

_MIN_SECRET_CHARS = 3
_MIN_RANDOM_ALPHANUMERIC_CHARS = 6
_MIN_RANDOM_WORD_CHARS = 20
_MIN_GENERATED_CHARS = 12
_MIN_MEAN_WORD_CHARS = 3
# The start of a value says enough about it, and a hostile text holds thousands of long values.
_EXAMINED_CHARS = 64


def is_literal(value: str) -> bool:
    """Say whether a value could be a real secret, and is not a placeholder like `$TOKEN`."""
    return len(value) >= _MIN_SECRET_CHARS and not re.match(_PLACEHOLDER, value)


def is_code(value: str) -> bool:
    return re.match(_CODE, _without_known_digits(value)) is not None


def is_slug(value: str) -> bool:
    return re.fullmatch(_SLUG, _without_known_digits(value)) is not None


def looks_random(value: str) -> bool:
    """Say whether a value is no ordinary word. A password such as `hunter2` is enough."""
    if len(value) < _MIN_RANDOM_ALPHANUMERIC_CHARS:
        return False
    value = _without_known_digits(value)
    if re.search(r"\d", value) and re.search(r"[^\W\d_]", value):
        return True
    return len(value) >= _MIN_RANDOM_WORD_CHARS and "_" not in value and "/" not in value


def looks_generated(value: str) -> bool:
    """Say whether a program drew a value at random. This asks more than `looks_random` does."""
    if len(value) < _MIN_GENERATED_CHARS or not is_literal(value):
        return False
    value = _without_known_digits(value)
    long_runs = re.findall(r"[A-Za-z0-9]{8,}", value)
    if any(_mixes_in_digits(run) or _has_short_words(run) for run in long_runs):
        return True
    # Hyphens and underscores may cut a random value into short runs.
    return re.search(r"[a-z][A-Z]", value) is not None and _has_short_words(value)


def _mixes_in_digits(run: str) -> bool:
    """Say whether there is more than the one number that a name such as `step2Label` may have."""
    return len(re.findall(r"\d+", run)) > 1


def _has_short_words(text: str) -> bool:
    words = re.findall(_WORD_IN_A_NAME, text)
    return len("".join(words)) < _MIN_MEAN_WORD_CHARS * len(words)


def _without_known_digits(value: str) -> str:
    return re.sub(_WORD_WITH_DIGITS, "word", value[:_EXAMINED_CHARS])
