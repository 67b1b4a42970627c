"""Money is counted in whole billionths of a dollar, so sums are exact on both databases."""

import math
from decimal import Decimal
from typing import NamedTuple

NANOS_PER_USD = 10**9


def nanos(usd: float) -> int:
    return int(Decimal(str(usd)) * NANOS_PER_USD)


def usd(amount: int | Decimal | None) -> float:
    return int(amount or 0) / NANOS_PER_USD


def dollars(amount_usd: float) -> str:
    """Cents hide what a single call costs, so small amounts get more digits."""
    if amount_usd >= 1 or round(amount_usd, 2) == amount_usd:
        return f"${amount_usd:,.2f}"
    return f"${amount_usd:.4f}" if amount_usd >= 0.001 else f"${amount_usd:.6f}"


class Price(NamedTuple):
    """In USD per million tokens."""

    input: Decimal
    output: Decimal

    def cost(self, input_tokens: int, output_tokens: int) -> int:
        return math.ceil((self.input * input_tokens + self.output * output_tokens) * 1_000)

    def output_tokens_within(self, amount: int, input_tokens: int) -> int:
        left = amount - self.cost(input_tokens, 0)
        return int(left / (self.output * 1_000)) if left > 0 and self.output else 0
