"""Money is counted in whole billionths of a dollar, so sums are exact on both databases."""

import math
from decimal import Decimal
from typing import NamedTuple

NANOS_PER_USD = 10**9
# A price in dollars per million tokens is also millionths of a dollar per token.
_NANOS_PER_MICRO_USD = 1_000


def nanos(usd: float) -> int:
    """Convert dollars to billionths of a dollar."""
    # `str` keeps 0.1 exact, where the float's binary value is not.
    return int(Decimal(str(usd)) * NANOS_PER_USD)


def usd(amount: int | Decimal | None) -> float:
    """Convert billionths of a dollar to dollars. None is what SQL gives for an empty sum."""
    return int(amount or 0) / NANOS_PER_USD


def dollars(amount_usd: float) -> str:
    """Format an amount. Small amounts get more digits, since a call can cost under a cent."""
    is_whole_cents = round(amount_usd, 2) == amount_usd
    if amount_usd >= 1 or is_whole_cents:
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
        micro_usd = self.input * input_tokens + self.output * output_tokens
        return math.ceil(micro_usd * _NANOS_PER_MICRO_USD)

    def output_tokens_within(self, amount: int, input_tokens: int) -> int:
        """Count the output tokens that `amount` billionths of a dollar buy, after the input."""
        left = amount - self.cost(input_tokens, 0)
        if left <= 0 or not self.output:
            return 0
        return int(left / (self.output * _NANOS_PER_MICRO_USD))
