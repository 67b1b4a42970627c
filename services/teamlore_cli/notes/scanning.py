"""Keep secrets and personal data out of files that are committed."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from teamlore.common import redaction
from teamlore.common.redaction import Span
from teamlore.common.sections import LINE_END
from teamlore_cli.notes.rejection import Rejection

_MARKER = re.compile(r"<!--\s*@secret-scan:\s*(allow|end)\b([^\n]{0,1000}?)-->")
_REGION_BYTES, _FILE_BYTES, _REGIONS = 512, 1_024, 10
# agent-memory's names for what the redaction rules find.
_TYPES = {"aws_key": "aws_access_key", "private_key": "private_key_block"}
_VENDORS = {"sk-ant-": "anthropic_api_key", "sk-": "openai_api_key", ".k_live_": "stripe_live_key"}
# A guess is worth a refusal that its author can answer, and not a silent redaction.
_RANDOM_RUN = re.compile(r"[A-Za-z0-9_+/=-]{32,}")
_SSN = re.compile(r"(?<![\w-])\d{3}-\d\d-\d{4}(?![\w-])")
_CARD = re.compile(
    r"(?<![\w.-])[2-6]\d{3}(?:\d{9,15}|(?:[ -]\d{4}){2}[ -]\d{1,7}|[ -]\d{6}[ -]\d{4,5})(?![\w-])"
)
_EMAIL = re.compile(r"(?<![\w.+-])(?!git@)[\w.+-]{1,64}@[\w-]+\.[A-Za-z]{2,}")


def require_clean(texts: Mapping[str, str], *, email: bool) -> None:
    """`texts` are by where they are. No finding holds the value."""
    allowed = {where: allowed_regions(where, text) for where, text in texts.items()}
    findings = [
        _finding(where, text, span)
        for where, text in texts.items()
        for span in _distinct(_spans(text, email))
        if not any(start <= span.start and span.end <= end for start, end in allowed[where])
    ]
    if findings:
        is_personal = all(each["type"].startswith("pii_") for each in findings)
        raise Rejection(
            "pii_detected" if is_personal else "secret_detected",
            f"Found {findings[0]['type']} at {findings[0]['approximate_location']}. Take it out. "
            'An example of a format goes between <!-- @secret-scan: allow reason="…" --> and '
            "<!-- @secret-scan: end -->.",
            findings=findings[:50],
        )


def allowed_regions(where: str, text: str) -> list[tuple[int, int]]:
    markers = list(_MARKER.finditer(text))
    opening, closing = markers[::2], markers[1::2]
    if [each[1] for each in markers] != ["allow", "end"] * len(opening):
        raise Rejection(
            "allowlist_parse_error",
            f"In {where}, allow and end markers must come in pairs, not nested.",
        )
    if not all(re.search(r'reason="\s*[^\s"][^"]*"', each[2]) for each in opening):
        raise Rejection("allowlist_parse_error", f'In {where}, an allow marker needs reason="…".')
    regions = [(one.end(), other.start()) for one, other in zip(opening, closing, strict=True)]
    sizes = [len(text[start:end].encode(errors="surrogateescape")) for start, end in regions]
    if len(sizes) > _REGIONS or sum(sizes) > _FILE_BYTES or max(sizes, default=0) > _REGION_BYTES:
        raise Rejection(
            "allowlist_limit_exceeded",
            f"{where} may allow {_REGIONS} regions, of {_REGION_BYTES} bytes each "
            f"and {_FILE_BYTES} in all.",
        )
    return regions


def _spans(text: str, email: bool) -> Iterator[Span]:
    yield from redaction.find(text)
    yield from (
        Span("high_entropy", *m.span()) for m in _RANDOM_RUN.finditer(text) if _entropy(m[0]) >= 4.5
    )
    yield from (Span("pii_ssn", *m.span()) for m in _SSN.finditer(text))
    yield from (
        Span("pii_credit_card", *m.span()) for m in _CARD.finditer(text) if _passes_luhn(m[0])
    )
    yield from (Span("pii_email", *m.span()) for m in _EMAIL.finditer(text if email else ""))


def _distinct(spans: Iterator[Span]) -> list[Span]:
    kept: list[Span] = []
    for span in spans:
        if not any(each.start < span.end and span.start < each.end for each in kept[-200:]):
            kept.append(span)
    return sorted(kept, key=lambda each: each.start)


def _finding(where: str, text: str, span: Span) -> dict[str, Any]:
    line = len(LINE_END.findall(text, 0, span.start)) + 1
    vendors = (
        name for lead, name in _VENDORS.items() if re.match(lead, text[span.start : span.end])
    )
    kind = next(vendors, _TYPES.get(span.kind, span.kind))
    return {"type": kind, "line": line, "approximate_location": f"{where}, line {line}"}


def _entropy(run: str) -> float:
    return -sum(n / len(run) * math.log2(n / len(run)) for n in Counter(run).values())


def _passes_luhn(number: str) -> bool:
    digits = [int(each) for each in reversed(number) if each.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * each, 10)) for each in digits[1::2])) % 10 == 0
