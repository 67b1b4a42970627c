"""Verify and repair a scope's hash chains."""

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.evidence import integrity
from teamlore.evidence.integrity import Repair
from teamlore.memories import seals
from teamlore_gateway.arguments import Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_OPERATORS, operation


class OfSessions(Scoped):
    session_id: Name | None = Field(None, description="Default: every session of the scope.")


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


@operation(Capability.READ, FOR_OPERATORS)
def verify_chains(call: Call, request: VerifyChains) -> Verified:
    """Find events that were edited, removed or reordered, and list every past repair."""
    scope_id = call.scope_id(request)
    # End the call's transaction. The check is slow, and reads from a snapshot of its own.
    call.commit()
    warnings = []
    with call.backend.database.snapshot() as tx:
        report = integrity.check_scope(tx, scope_id, request.session_id)
        if request.strict:
            for memory, problem in seals.check_scope(tx, scope_id):
                if problem:
                    warnings.append(f"The memory {memory.key!r}: {problem}")

    broken = [
        BrokenLink(session_id=session_id, seq=fault.seq, problem=fault.problem)
        for session_id, fault in report.faults.items()
    ]
    return Verified(
        ok=not broken,
        sessions=report.session_count,
        events=report.event_count,
        erased=report.erased_count,
        broken=broken,
        repairs=report.repairs,
        warnings=warnings,
    )


@operation(Capability.OPERATOR, FOR_OPERATORS)
def repair_chains(call: Call, request: OfSessions) -> list[Repair]:
    """Let broken chains go on. No event is rewritten, and each repair is recorded for good."""
    scope_id = call.scope_id(request)
    # End the call's transaction. The check is slow, and reads from a snapshot of its own.
    call.commit()
    with call.backend.database.snapshot() as tx:
        report = integrity.check_scope(tx, scope_id, request.session_id)

    repairs = []
    for session_id in report.faults:
        # A repair locks the scope's event log, so each gets a short transaction of its own.
        call.reopen_for_writing()
        repair = integrity.repair_if_broken(call.tx, scope_id, session_id, call.principal.name)
        if repair:
            repairs.append(repair)
    return repairs
