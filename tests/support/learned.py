"""Store lessons and their uses as the workers and hooks do, without running those."""

from sqlalchemy import select

from teamlore.access.principal import AGENT_CAPABILITIES, Principal
from teamlore.common.lessons import LessonKind
from teamlore.evidence.models import Event
from teamlore.ids import new_id
from teamlore.jobs.ledger import JobOptions
from teamlore.lessons import store
from teamlore.lessons.models import Use
from teamlore.memories.details import LessonDetails
from teamlore.memories.models import Memory
from teamlore.scopes import tree
from teamlore.scopes.models import ScopeType
from tests.support.harness import REPO

ANA = Principal("ana", AGENT_CAPABILITIES)
SAID_AT = "2026-03-04T10:00:00Z"


def learn(lore, text, *, sessions=("s1",), confidence=0.9, in_use=True, said=None, repo=REPO):
    """Have Ana state a lesson in each session, and propose it. Return its key."""
    event_id = new_id()
    turn = {"id": event_id, "role": "user", "content": said or text, "createdAt": SAID_AT}
    for session in sessions:
        lore.call("append_events", by=ANA, scopeKey=repo, sessionId=session, events=[turn])
    with lore.database.write() as tx:
        scope = tree.find(tx, tree.ScopeName(ScopeType.REPO, repo))
        turns = tx.scalars(select(Event).filter_by(external_id=event_id).order_by(Event.id)).all()
        details = LessonDetails(found_by="judge")
        lesson = store.Lesson(text, LessonKind.PITFALL, details, turns, confidence, "It was said.")
        proposal = store.propose(tx, scope.id, lesson, JobOptions())
        if in_use:
            assert store.put_in_use(tx, proposal, "The judge is sure.")
        return proposal.key


def log_use(lore, key, moment):
    with lore.database.write() as tx:
        memory = tx.scalar(select(Memory).filter_by(key=key))
        place = {"scope_id": memory.scope_id, "memory_id": memory.id}
        tx.add(Use(uuid=new_id(), conversation="later", moment=moment, **place))
