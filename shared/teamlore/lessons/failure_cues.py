"""What a tool hook caches of the failures that have hints."""

from sqlalchemy import select

from teamlore.common import signature_words
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.lessons import failures
from teamlore.lessons.models import Fix, FixLesson
from teamlore.review.models import Proposal
from teamlore.scopes.models import Scope


class FailureCue(Shape):
    # Of its signature. One signature may have several cues.
    digest: str
    # An output has the signature only if it holds all of these, in any case.
    words: list[str]


def of_scope(tx: Tx, scope: Scope) -> list[FailureCue]:
    signatures = _signatures_by_digest(tx, scope)
    return [
        FailureCue(digest=digest, words=words)
        for digest in failures.digests_with_hints(tx, scope)
        for words in signature_words.alternatives(signatures.get(digest, ""))
    ]


def _signatures_by_digest(tx: Tx, scope: Scope) -> dict[str, str]:
    fixes = select(Fix.signature_digest, Fix.signature).filter_by(scope_id=scope.id).distinct()
    signatures = {fix.signature_digest: fix.signature for fix in tx.execute(fixes)}
    # A lesson outlives the fixes that it was made of.
    lessons = select(FixLesson.signature_digest, Proposal.details).join(Proposal)
    for digest, details in tx.execute(lessons.where(Proposal.scope_id == scope.id)):
        if details.lesson and details.lesson.signature:
            signatures[digest] = details.lesson.signature
    return signatures
