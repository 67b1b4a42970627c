"""Keep secrets and personal data out of files that are committed."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from teamlore.common import personal_data, redaction
from teamlore.common.redaction import Span
from teamlore.common.sections import LINE_END
from teamlore_cli.notes.folder import size_on_disk
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.results import Finding

# `<!-- @secret-scan: allow reason="a format" -->` opens a region that may hold an example.
# `<!-- @secret-scan: end -->` closes it.
_MARKER = re.compile(r"<!--\s*@secret-scan:\s*(?P<kind>allow|end)\b(?P<rest>[^\n]{0,1000}?)-->")
# `reason="..."`, with at least one character that is not whitespace.
_REASON = re.compile(r'reason="\s*[^\s"][^"]*"')
_MAX_REGIONS = 10
_MAX_REGION_BYTES = 512
_MAX_TOTAL_REGION_BYTES = 1_024

# A long, random-looking string may be a secret. Only notes use this check: a false positive here
# is a rejection that the author can fix, whereas in a transcript it would silently redact text.
_LONG_TOKEN = re.compile(r"[A-Za-z0-9_+/=-]{32,}")
_MIN_ENTROPY_BITS = 4.5

# agent-memory's names for types of secret. The prefix is tried first, then the redaction kind.
_TYPES_BY_PREFIX = {
    re.compile("sk-ant-"): "anthropic_api_key",
    re.compile("sk-"): "openai_api_key",
    re.compile(".k_live_"): "stripe_live_key",
}
_TYPES_BY_KIND = {"aws_key": "aws_access_key", "private_key": "private_key_block"}

_MAX_REPORTED_FINDINGS = 50
# A span is compared with at most this many earlier ones, to avoid quadratic time.
_MAX_COMPARED_SPANS = 200


class Region(NamedTuple):
    """The text between an `allow` marker and its `end`."""

    start: int
    end: int

    def contains(self, span: Span) -> bool:
        return self.start <= span.start and span.end <= self.end


def require_clean(texts: Mapping[str, str], *, scans_email: bool) -> None:
    """Reject texts that hold a secret or personal data. Each key is its text's name in errors."""
    findings: list[Finding] = []
    for name, text in texts.items():
        findings += _findings(name, text, scans_email)
    if not findings:
        return
    first = findings[0]
    is_only_personal = all(finding["type"].startswith("pii_") for finding in findings)
    raise Rejection(
        "pii_detected" if is_only_personal else "secret_detected",
        f"Found {first['type']} at {first['approximate_location']}. Take it out. "
        'An example of a format goes between <!-- @secret-scan: allow reason="…" --> and '
        "<!-- @secret-scan: end -->.",
        findings=findings[:_MAX_REPORTED_FINDINGS],
    )


def allowed_regions(name: str, text: str) -> list[Region]:
    """Return the regions exempt from scanning. Reject malformed markers and oversized regions."""
    markers = list(_MARKER.finditer(text))
    openings = markers[::2]
    closings = markers[1::2]
    kinds = [marker["kind"] for marker in markers]
    alternating_kinds = ["allow", "end"] * len(openings)
    if kinds != alternating_kinds:
        raise Rejection(
            "allowlist_parse_error",
            f"In {name}, allow and end markers must come in pairs, not nested.",
        )
    if not all(_REASON.search(opening["rest"]) for opening in openings):
        raise Rejection("allowlist_parse_error", f'In {name}, an allow marker needs reason="…".')

    regions = [
        Region(opening.end(), closing.start())
        for opening, closing in zip(openings, closings, strict=True)
    ]
    sizes = [size_on_disk(text[region.start : region.end]) for region in regions]
    if (
        len(regions) > _MAX_REGIONS
        or sum(sizes) > _MAX_TOTAL_REGION_BYTES
        or any(size > _MAX_REGION_BYTES for size in sizes)
    ):
        raise Rejection(
            "allowlist_limit_exceeded",
            f"{name} may allow {_MAX_REGIONS} regions, of {_MAX_REGION_BYTES} bytes each "
            f"and {_MAX_TOTAL_REGION_BYTES} in all.",
        )
    return regions


def _findings(name: str, text: str, scans_email: bool) -> Iterator[Finding]:
    allowed = allowed_regions(name, text)
    line_ends = [line_end.start() for line_end in LINE_END.finditer(text)]
    for span in _without_overlaps(_suspect_spans(text, scans_email)):
        if any(region.contains(span) for region in allowed):
            continue
        line = bisect_left(line_ends, span.start) + 1
        yield Finding(
            type=_type_of(span, text), line=line, approximate_location=f"{name}, line {line}"
        )


def _suspect_spans(text: str, scans_email: bool) -> Iterator[Span]:
    """Yield possible secrets and personal data. Redaction rules come first, to win overlaps."""
    yield from redaction.find(text)
    for match in _LONG_TOKEN.finditer(text):
        if _entropy(match[0]) >= _MIN_ENTROPY_BITS:
            yield Span("high_entropy", *match.span())
    for match in personal_data.SOCIAL_SECURITY_NUMBER.finditer(text):
        yield Span("pii_ssn", *match.span())
    for match in personal_data.CARD_NUMBER.finditer(text):
        if personal_data.passes_luhn(match[0]):
            yield Span("pii_credit_card", *match.span())
    if scans_email:
        for match in personal_data.EMAIL.finditer(text):
            yield Span("pii_email", *match.span())


def _without_overlaps(spans: Iterable[Span]) -> list[Span]:
    """Drop each span that overlaps an earlier one, and put the rest in the order of the text."""
    kept: list[Span] = []
    for span in spans:
        recent = kept[-_MAX_COMPARED_SPANS:]
        if not any(earlier.start < span.end and span.start < earlier.end for earlier in recent):
            kept.append(span)
    return sorted(kept, key=lambda span: span.start)


def _type_of(span: Span, text: str) -> str:
    value = text[span.start : span.end]
    for prefix, finding_type in _TYPES_BY_PREFIX.items():
        if prefix.match(value):
            return finding_type
    return _TYPES_BY_KIND.get(span.kind, span.kind)


def _entropy(text: str) -> float:
    """Return a text's Shannon entropy, in bits for each character."""
    shares = [count / len(text) for count in Counter(text).values()]
    return -sum(share * math.log2(share) for share in shares)
