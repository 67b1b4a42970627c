"""Recognise personal data in a text."""

import re

# `git@github.com` is excluded, since it starts a remote's URL.
EMAIL = re.compile(r"(?<![\w.+-])(?!git@)[\w.+-]{1,64}@[\w-]+\.[A-Za-z]{2,}")

# A US social security number, such as 078-05-1120.
SOCIAL_SECURITY_NUMBER = re.compile(r"(?<![\w-])\d{3}-\d\d-\d{4}(?![\w-])")

# Timestamps and ids match too, so check a match with `passes_luhn`.
CARD_NUMBER = re.compile(
    r"""
    (?<![\w.-])
    [2-6]\d{3}
    (?:
        \d{9,15}                        # 4111111111111111
      | (?:[ -]\d{4}){2} [ -]\d{1,7}    # 4111 1111 1111 1111
      | [ -]\d{6} [ -]\d{4,5}           # 3782 822463 10005
    )
    (?![\w-])
    """,
    re.VERBOSE,
)


def passes_luhn(number: str) -> bool:
    """Tell whether a card number ends in the right check digit."""
    digits = [int(character) for character in reversed(number) if character.isdigit()]
    total = sum(digits[::2])
    for digit in digits[1::2]:
        tens, ones = divmod(2 * digit, 10)
        total += tens + ones
    return total % 10 == 0
