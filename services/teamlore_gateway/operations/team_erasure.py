"""Erase a leaked string, or a person who has left, from every scope."""

from collections import Counter
from collections.abc import Sequence

from pydantic import Field

from teamlore.access import audit_log
from teamlore.access.principal import Capability
from teamlore.common import leaked_text
from teamlore.common.leaked_text import LeakedText
from teamlore.common.shapes import Shape
from teamlore.erasure import person
from teamlore.erasure.text import erasing, late_writers, search, vocabulary
from teamlore.erasure.text.search import Hit
from teamlore.errors import NotFound
from teamlore.evidence import erased_texts
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Name, Request
from teamlore_gateway.call import Call
from teamlore_gateway.purging import (
    PurgeResult,
    commit_erasure,
    finish_purge,
    purge_or_preview,
    start_purge,
)
from teamlore_gateway.registry import FOR_OPERATORS, ONLY_IN_ALL, operation


class PurgeText(Request):
    leaked_text: str = Field(description="At least 8 characters. Its case does not matter.")
    dry_run: bool = True


class TextResult(Shape):
    """The rows that hold the string, apart from those in other people's own scopes."""

    dry_run: bool
    events: int
    checkpoints: int
    proposals: int
    memories: int
    # Such as earlier versions of memories, the results of jobs, and a model's replies.
    other_rows: int
    scope_keys: list[str]
    warnings: list[str] = Field(default_factory=list)


@operation(Capability.OPERATOR, ONLY_IN_ALL)
def purge_text(call: Call, request: PurgeText) -> TextResult:
    """Put a marker in the place of one leaked string, in every scope and in later uploads. A dry
    run unless dryRun is false."""
    principal = call.principal
    principal.require_every_scope()
    leaked = LeakedText(leaked_text.spellings(leaked_text.checked(request.leaked_text)))
    vocabulary.require_foreign(leaked)
    if request.dry_run:
        # From here on, the call only reads.
        call.commit()
        return _describe(call, search.find(call.tx, leaked), dry_run=True)

    erased_texts.add(call.tx, leaked.spellings)
    erased = erasing.erase(call.tx, leaked, principal.name)
    audit_log.record(call.tx, principal, "purge_text")
    result = _describe(call, erased.hits, dry_run=False)
    chunk_ids = erased.chunk_ids
    if not call.tx.on_sqlite:
        # Turns that were appended meanwhile were stored before the string was known.
        call.commit()
        if not late_writers.wait_for(call.tx):
            result.warnings.append(
                "An upload or import that began earlier is still running. Purge the string again."
            )
        call.reopen_for_writing()
        chunk_ids += erasing.erase(call.tx, leaked, principal.name).chunk_ids
    result.warnings += commit_erasure(call, chunk_ids)
    return result


def _describe(call: Call, hits: Sequence[Hit], *, dry_run: bool) -> TextResult:
    """Count only what the caller may read, or this would test guesses about the rest."""
    visible_ids = set(call.tx.scalars(call.visible_scope_ids))
    visible = [hit for hit in hits if hit.scope_id in visible_ids]
    counts = Counter(hit.table.name for hit in visible)
    scope_ids = {hit.scope_id for hit in visible}
    return TextResult(
        dry_run=dry_run,
        events=counts.pop("events", 0),
        checkpoints=counts.pop("checkpoints", 0),
        proposals=counts.pop("proposals", 0),
        memories=counts.pop("memories", 0),
        other_rows=counts.total(),
        scope_keys=sorted({call.tx.get_one(Scope, scope_id).key for scope_id in scope_ids}),
    )


class PurgePerson(Request):
    name: Name = Field(description="As their tokens have it.")
    dry_run: bool = True


class PersonResult(PurgeResult):
    revoked_tokens: int


@operation(Capability.OPERATOR, FOR_OPERATORS)
def purge_person(call: Call, request: PurgePerson) -> PersonResult:
    """Erase a person's conversations, own scopes, proposals and unreviewed memory everywhere, and
    revoke their tokens. Reviewed memory stays. A dry run unless dryRun is false."""
    principal = call.principal
    principal.require_every_scope()
    start_purge(call, dry_run=request.dry_run)
    if not person.is_known(call.tx, request.name):
        message = f"No token or record has the name {request.name!r}. Its case matters."
        raise NotFound(message, code="person_not_found")
    targets = person.targets(call.tx, request.name)
    plans = purge_or_preview(call, targets, dry_run=request.dry_run)
    if request.dry_run:
        revoked = person.count_tokens(call.tx, request.name)
    else:
        revoked = person.revoke_tokens(call.tx, request.name)
        audit_log.record(call.tx, principal, "purge_person", subject=request.name)
    result = finish_purge(call, plans, dry_run=request.dry_run)
    return PersonResult(**dict(result), revoked_tokens=revoked)
