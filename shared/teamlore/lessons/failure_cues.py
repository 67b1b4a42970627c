"""What a tool hook caches of the failures that have hints."""

from sqlalchemy import select

from teamlore.common import signature_words
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.lessons import failures
from teamlore.lessons.models import Fix, FixLesson
from teamlore.review.models import Proposal
from teamlore.scopes.reach import Reach


class FailureCue(Shape):
    # Of its signature. One signature may have several cues.
    digest: str
    # An output has the signature only if it holds all of these, in any case.
    words: list[str]


def within(tx: Tx, reach: Reach) -> list[FailureCue]:
    cues = []
    for scope_id in reach.own_ids:
        signatures = _signatures_by_digest(tx, scope_id)
        for digest in failures.digests_with_hints(tx, reach, scope_id):
            for words in signature_words.alternatives(signatures.get(digest, "")):
                cues.append(FailureCue(digest=digest, words=words))
    return cues


def _signatures_by_digest(tx: Tx, scope_id: int) -> dict[str, str]:
    fixes = select(Fix.signature_digest, Fix.signature).filter_by(scope_id=scope_id).distinct()
    signatures = {fix.signature_digest: fix.signature for fix in tx.execute(fixes)}
    # A lesson outlives the fixes that it was made of.
    lessons = select(FixLesson.signature_digest, Proposal.details).join(Proposal)
    for digest, details in tx.execute(lessons.where(Proposal.scope_id == scope_id)):
        if details.lesson and details.lesson.signature:
            signatures[digest] = details.lesson.signature
    return signatures
