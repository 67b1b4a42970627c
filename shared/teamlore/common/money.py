"""Money is counted in whole billionths of a dollar, so sums are exact on both databases."""

import math
from decimal import Decimal
from typing import NamedTuple

NANOS_PER_USD = 10**9
# A price of one dollar for a million tokens, in billionths of a dollar for one token.
_NANOS_PER_TOKEN = 1_000


def nanos(usd: float) -> int:
    """Convert dollars to billionths of a dollar."""
    return int(Decimal(str(usd)) * NANOS_PER_USD)


def usd(amount: int | Decimal | None) -> float:
    """Convert billionths of a dollar to dollars. None is what SQL gives for an empty sum."""
    return int(amount or 0) / NANOS_PER_USD


def dollars(amount_usd: float) -> str:
    """Format an amount. Cents hide what a single call costs, so small ones get more digits."""
    if amount_usd >= 1 or round(amount_usd, 2) == amount_usd:
        return f"${amount_usd:,.2f}"
    if amount_usd >= 0.001:
        return f"${amount_usd:.4f}"
    return f"${amount_usd:.6f}"


class Price(NamedTuple):
    """A model's price, in USD per million tokens."""

    input: Decimal
    output: Decimal

    def cost(self, input_tokens: int, output_tokens: int) -> int:
        """Return what a call costs, in billionths of a dollar."""
        weighted_tokens = self.input * input_tokens + self.output * output_tokens
        return math.ceil(weighted_tokens * _NANOS_PER_TOKEN)

    def output_tokens_within(self, amount: int, input_tokens: int) -> int:
        """Count the output tokens that an amount still pays for, after the input."""
        left = amount - self.cost(input_tokens, 0)
        if left <= 0 or not self.output:
            return 0
        return int(left / (self.output * _NANOS_PER_TOKEN))
