"""Move a renamed repo's data to its new key."""

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.admin import renaming
from teamlore.admin.renaming import Along, Move
from teamlore.admin.scope_clashes import Clash
from teamlore.common.shapes import Shape
from teamlore.errors import InvalidRequest
from teamlore.scopes.workspaces import ScopeKind
from teamlore_gateway.arguments import Name, Request, scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_ADMINS, FOR_OPERATORS, operation


class MigrateScope(Request):
    from_scope: ScopeKind = "repo"
    from_scope_key: Name = Field(description="As stored: no alias applies to it.")
    to_scope: ScopeKind | None = None
    to_scope_key: Name
    dry_run: bool = True
    forward: bool = Field(False, description="The old key then leads to the new scope.")
    keep_both: bool = Field(False, description="Add a suffix to a name that both scopes use.")


class MigrateResult(Shape):
    dry_run: bool
    requested_dry_run: bool
    can_migrate: bool
    blocked: bool
    blocked_reason: str | None
    found: bool
    has_rows: bool
    empty: bool
    total_rows: int
    counts: dict[str, int]
    along: Along
    conflicts: list[Clash]
    updated: dict[str, int] = Field(default_factory=dict)
    derived_rows: dict[str, int] = Field(
        description="memory_fts counts the memories whose entries in the search index move too."
    )
    rebuilt: dict[str, int] = Field(
        default_factory=dict,
        description="As derivedRows, once they are moved. chunks counts all the moved entries.",
    )


@operation(Capability.OPERATOR, FOR_OPERATORS | FOR_ADMINS)
def migrate_scope(call: Call, request: MigrateScope) -> MigrateResult:
    """Move all that one scope holds to another, as after a repo is renamed. A dry run unless dryRun
    is false. Without keepBoth, it is blocked while both have a memory key or a session id in
    common. With forward, a repo's grants and workspaces follow too."""
    to_scope = request.to_scope or request.from_scope
    old_name = call.scope_name(scoped(request.from_scope, request.from_scope_key), as_stored=True)
    new_name = call.scope_name(scoped(to_scope, request.to_scope_key))
    if old_name == new_name:
        raise InvalidRequest("The two keys name one scope.")
    if "shared" in (request.from_scope, to_scope):
        # Reviewed memory in a shared scope reaches every repo.
        call.principal.require(Capability.REVIEW)

    move = Move(old_name, new_name, forward=request.forward, keep_both=request.keep_both)
    migration = renaming.run(call.tx, move, call.principal, dry_run=request.dry_run)
    is_blocked = bool(migration.clashes) and not request.keep_both
    total_rows = sum(migration.counts.values())
    result = MigrateResult(
        dry_run=request.dry_run or is_blocked,
        requested_dry_run=request.dry_run,
        can_migrate=not is_blocked,
        blocked=is_blocked,
        blocked_reason="conflicts" if is_blocked else None,
        found=migration.found,
        has_rows=total_rows > 0,
        empty=total_rows == 0,
        total_rows=total_rows,
        counts=migration.counts,
        along=migration.along,
        conflicts=migration.clashes,
        # ContextForge's name for its full-text index, which has one row for each memory.
        derived_rows={"memory_fts": migration.counts["memories"]},
    )
    if migration.chunks_moved is None:
        # Nothing was moved, as in a dry run or a blocked one.
        call.discard()
    else:
        result.updated = migration.counts
        result.rebuilt = result.derived_rows | {"chunks": migration.chunks_moved}
    return result
