"""Verify and repair a scope's hash chains."""

from pydantic import Field
from sqlalchemy import Select, func, select

from teamlore.access.principal import Capability
from teamlore.common.event_log import LOG_SESSION
from teamlore.common.shapes import Shape
from teamlore.continuity import log
from teamlore.evidence import integrity, sessions
from teamlore.evidence.integrity import Repair
from teamlore.evidence.models import IS_KEPT, Event, Session
from teamlore.memories import seals
from teamlore_gateway.arguments import Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import OPERATOR, operation


class OfSessions(Scoped):
    session_id: Name | None = Field(None, description="Default: every session of the scope.")

    def chosen(self, scope_id: int) -> Select[Session]:
        """The log comes first."""
        found = select(Session).filter_by(scope_id=scope_id)
        found = found.filter_by(external_id=self.session_id) if self.session_id else found
        return found.order_by(Session.external_id != LOG_SESSION, Session.id)


class VerifyChains(OfSessions):
    strict: bool = Field(False, description="Also check each memory's versions.")


class BrokenLink(Shape):
    session_id: str
    seq: int
    problem: str


class Verified(Shape):
    ok: bool
    sessions: int
    events: int
    erased: int
    broken: list[BrokenLink] = Field(description="The first of each session.")
    repairs: list[Repair]
    warnings: list[str]


@operation(Capability.READ, OPERATOR)
def verify_chains(call: Call, request: VerifyChains) -> Verified:
    """Find events that were edited, removed or reordered, and list every past repair."""
    scope_id = call.scope_id(request)
    call.commit()
    with call.backend.database.snapshot() as tx:
        repairs, chosen = integrity.repairs(tx, scope_id), request.chosen(scope_id)
        held = tx.scalars(chosen).all()
        faults = {each.external_id: integrity.first_fault(tx, each, repairs) for each in held}
        ids = chosen.with_only_columns(Session.id).order_by(None)
        changed = seals.check_scope(tx, scope_id) if request.strict else ()
        return Verified(
            ok=not any(faults.values()),
            sessions=len(held),
            events=sum(each.last_seq for each in held),
            erased=tx.scalar(select(func.count()).where(Event.session_id.in_(ids), ~IS_KEPT)) or 0,
            broken=[
                BrokenLink(session_id=name, **fault._asdict())
                for name, fault in faults.items()
                if fault
            ],
            repairs=repairs,
            warnings=[f"The memory {memory.key!r}: {why}" for memory, why in changed if why],
        )


@operation(Capability.OPERATOR, OPERATOR)
def repair_chains(call: Call, request: OfSessions) -> list[Repair]:
    """Let broken chains go on. No event is rewritten, and each repair is recorded for good."""
    verified = verify_chains(call, VerifyChains.model_validate(request.as_json()))
    scope_id, author, done = call.scope_id(request), call.principal.name, []
    for link in verified.broken:
        call.reopen()
        found = select(Session.id).filter_by(scope_id=scope_id, external_id=link.session_id)
        own, session = (
            log.lock(call.tx, scope_id, author),
            sessions.lock(call.tx, call.tx.scalars(found).one()),
        )
        if fault := integrity.first_fault(call.tx, session):
            done.append(integrity.repair(call.tx, session, own, fault, author))
    return done
