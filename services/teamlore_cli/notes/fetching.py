"""A pack of notes within a budget of characters. It needs no gateway."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from teamlore.common import bm25, limits, sections, tokens
from teamlore.common.overlap import overlap
from teamlore.common.text import storable
from teamlore.local import checkout
from teamlore_cli.notes import manifest
from teamlore_cli.notes.folder import INDEX, SHARED_NOTES, Folder, category_of, notes_of_branch
from teamlore_cli.notes.requests import Arguments

_MOST_SECTIONS, _SAME = 50, 0.85
_COMMON_BRANCHES = ("main", "master", "trunk", "develop", "dev")


class Fetch(Arguments):
    query: str = Field("", max_length=limits.QUERY_CHARS)
    scope: list[str] = Field(
        default_factory=list, description="Favour paths that hold one of these."
    )
    budget: int = Field(0, ge=0, description="In characters. Default: 24000.")
    exclude_archive: bool = False
    include: SkipJsonSchema[list[str] | None] = None


class _Piece(NamedTuple):
    path: str
    reason: str
    text: str
    label: str = ""


def fetch(folder: Folder, request: Fetch) -> dict[str, Any]:
    (texts, faults), branch = folder.notes(), folder.branch()
    whole = {notes_of_branch(branch): "this branch's notes", SHARED_NOTES: "notes for every branch"}
    if not request.query.strip():
        whole |= {"conventions.md": "conventions", INDEX: "the index"}
    pieces = [
        _Piece(path, why, texts[path]) for path, why in whole.items() if texts.get(path, "").strip()
    ]
    pieces += _matching(folder, texts, request, branch) if request.query.strip() else []

    budget, context = request.budget or manifest.read(folder).budget, ""
    included: dict[str, dict[str, Any]] = {}
    omitted = [{"path": path, "reason": why} for path, why in faults.items()]
    for path, reason, text, label in pieces:
        block = (
            "\n" * bool(context)
            + f"<!-- @file: {path}{label} -->\n{text.lstrip(sections.BOM).rstrip()}\n"
        )
        if len(context) + len(block) <= budget:
            context += block
            entry = included.setdefault(path, {"path": path, "reason": reason, "section_count": 0})
            entry["section_count"] += 1 if label else len(sections.parse(text))
        elif (left_out := {"path": path, "reason": "budget exhausted"}) not in omitted:
            omitted.append(left_out)
    used = {"budget_used": len(context), "budget_remaining": budget - len(context)}
    return {
        "context": storable(context),
        "included_files": list(included.values()),
        "omitted": omitted,
        "suggested_next_queries": [],
        "context_metadata": {"active_branch": branch or "", **used},
    }


def _matching(
    folder: Folder, texts: Mapping[str, str], request: Fetch, branch: str | None
) -> Iterator[_Piece]:
    skipped = ("index", "current", *["archive"] * request.exclude_archive)
    held = [
        (p, each)
        for p in texts
        if category_of(p) not in skipped
        for each in sections.passages(texts[p])
    ]
    counts = [Counter(tokens.terms(f"{each.heading} {each.body}")) for _, each in held]
    changed = checkout.git(str(folder.root), "diff", "--name-only", "-z", "HEAD", "--") or ""
    names = [PurePosixPath(each).name for each in changed.split("\0") if each]
    scores = [
        score * _boost(path, passage.text, request, branch, names)
        for (path, passage), score in zip(held, _scores(counts, request.query), strict=True)
    ]
    seen: list[frozenset[str]] = []
    for place in sorted(range(len(held)), key=lambda place: -scores[place])[:_MOST_SECTIONS]:
        (path, passage), words = held[place], frozenset(counts[place])
        if scores[place] and all(overlap(words, each) <= _SAME for each in seen):
            seen.append(words)
            yield _Piece(
                path,
                "matches the query",
                passage.text,
                f" @id: {passage.id} score: {scores[place]:.4f}",
            )


def _scores(counts: list[Counter[str]], query: str) -> list[float]:
    mean = sum(each.total() for each in counts) / max(len(counts), 1) or 1
    rarities = {
        t: bm25.rarity(len(counts), sum(t in each for each in counts))
        for t in tokens.query_terms(query)
    }
    return [
        math.fsum(
            rarity * bm25.saturated(each[term], each.total() / mean)
            for term, rarity in rarities.items()
        )
        for each in counts
    ]


def _boost(path: str, text: str, request: Fetch, branch: str | None, changed: list[str]) -> float:
    category = category_of(path)
    factors = (
        (2.0, any(part in path for part in request.scope)),
        (1.4, category in ("decisions", "pitfalls") and any(name in text for name in changed)),
        (
            1.3,
            branch and branch not in _COMMON_BRANCHES and re.search(re.escape(branch), text, re.I),
        ),
        (0.8, sections.field(text, "Confidence") in ("inferred", "stale", "unknown")),
        (0.4, category == "archive"),
    )
    return math.prod(factor for factor, holds in factors if holds)
