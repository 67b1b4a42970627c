"""Workspaces: which scopes are consulted together. A caller sees only members that it may read."""

from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.errors import Conflict, Forbidden, InvalidRequest, NotFound
from teamlore.scopes import workspaces
from teamlore.scopes.models import Workspace
from teamlore.scopes.workspaces import (
    Match,
    Member,
    Mode,
    Place,
    Plan,
    Rule,
    ScopeKind,
    Selection,
    Standing,
    WorkspaceProfile,
)
from teamlore_gateway.arguments import (
    RARE,
    ConsultReason,
    Integer,
    Metadata,
    Name,
    Query,
    Request,
    Scoped,
    scoped,
)
from teamlore_gateway.call import Call
from teamlore_gateway.registry import ADMIN, EVERYONE, OPERATOR, operation

Slug = Annotated[str, Field(max_length=128, pattern=r"^[A-Za-z0-9][\w.-]*$")]


class Federated(Scoped):
    workspace_key: Name | None = None
    workspace_mode: Annotated[Mode, RARE] = "auto"
    workspace_result_limit: Annotated[int, Field(ge=1, le=100), RARE] = 8
    workspace_per_scope_limit: Annotated[int, Field(ge=1, le=100), RARE] = 4
    include_workspace_handoffs: Annotated[bool, RARE] = False
    include_primary_in_workspace_results: Annotated[bool, RARE] = False


class ResolveWorkspace(Scoped):
    workspace_key: Name
    primary_scope: Annotated[ScopeKind | None, RARE] = None
    primary_scope_key: Annotated[Name | None, RARE] = None
    query: Query = ""
    consult_reason: Annotated[ConsultReason | None, RARE] = None
    workspace_mode: Annotated[Mode, RARE] = "auto"


@operation(Capability.READ, EVERYONE)
def resolve_workspace(call: Call, request: ResolveWorkspace) -> Plan:
    """Before cross-repo work: which of a workspace's repos a query would consult, and why."""
    key = request.primary_scope_key or request.scope_key
    primary = scoped(request.primary_scope or request.scope, key)
    mode, reason = request.workspace_mode, request.consult_reason
    return plan_for(call, request.workspace_key, primary, mode, request.query, reason)


def plan_for(
    call: Call, key: str, primary: Scoped, mode: Mode, query: str, reason: str | None
) -> Plan:
    place = _place(call, primary)
    profile = _as_seen(call, call.tx.get(Workspace, key))
    plan = workspaces.plan(profile, place, mode, query, reason)
    if mode == "strict" and plan.warnings:
        raise Conflict(plan.warnings[0].message, code=plan.warnings[0].code)
    return plan


class ListWorkspaces(Request):
    status: Standing = "active"
    limit: Annotated[int, Field(ge=1, le=500)] = 100


@operation(Capability.READ, OPERATOR | ADMIN)
def list_workspaces(call: Call, request: ListWorkspaces) -> list[WorkspaceProfile]:
    """List workspaces, with their members and routing rules."""
    seen = (_as_seen(call, row) for row in call.tx.scalars(select(Workspace).order_by("key")))
    return [each for each in seen if each and each.status == request.status][: request.limit]


class OfWorkspace(Request):
    workspace_key: Slug


@operation(Capability.READ, OPERATOR | ADMIN)
def get_workspace(call: Call, request: OfWorkspace) -> WorkspaceProfile | None:
    """One workspace, with its members and routing rules. Null if there is none."""
    return _as_seen(call, call.tx.get(Workspace, request.workspace_key))


class UpsertProfile(OfWorkspace):
    display_name: Name | None = None
    canonical_scope: ScopeKind = "repo"
    canonical_scope_key: Name | None = None
    status: Standing = "active"
    metadata: Metadata | None = None


@operation(Capability.OPERATOR, ADMIN)
def upsert_workspace_profile(call: Call, request: UpsertProfile) -> WorkspaceProfile:
    """Create, change or reactivate a workspace. It takes effect only in calls that name it."""
    profile = _editable(call, request, create=True)
    changes = request.model_dump(
        include={"display_name", "status", "metadata"}, exclude_none=True, by_alias=False
    )
    if request.canonical_scope_key:
        place = _place(call, scoped(request.canonical_scope, request.canonical_scope_key))
        changes |= {f"canonical_{name}": value for name, value in vars(place).items()}
    return _save(call, profile, **changes)


@operation(Capability.OPERATOR, ADMIN)
def deactivate_workspace_profile(call: Call, request: OfWorkspace) -> WorkspaceProfile:
    """Switch a workspace off. Upserting its key switches it on again."""
    return _save(call, _editable(call, request), status="inactive")


class UpsertMember(OfWorkspace, Scoped):
    name: Name
    role: Name = "member"
    priority: Integer = 0
    include_by_default: bool = False
    allow_local: bool = False


@operation(Capability.OPERATOR, ADMIN)
def upsert_workspace_member(call: Call, request: UpsertMember) -> Member:
    """Add a scope to a workspace, or change the member of that name."""
    profile = _editable(call, request)
    if request.scope == "local" and not request.allow_local:
        raise InvalidRequest("A local scope is one person's. Pass allowLocal to add it anyway.")
    own = request.model_dump(include={"name", "role", "priority", "include_by_default"})
    member = Member(**vars(place := _place(call, request)), **own)
    others = [each for each in profile.members if not _is(each, request.name, place)]
    _save(call, profile, members=[*others, member])
    return member


class RemoveMember(OfWorkspace, Scoped):
    name: Name | None = None


@operation(Capability.OPERATOR, ADMIN)
def remove_workspace_member(call: Call, request: RemoveMember) -> dict[str, int]:
    """Take a member out of a workspace, by its name or its scope."""
    profile, place = _editable(call, request), None if request.name else _place(call, request)
    kept = [each for each in profile.members if not _is(each, request.name, place)]
    _save(call, profile, members=kept)
    return {"removed": len(profile.members) - len(kept)}


class OfRule(OfWorkspace):
    rule_key: Slug


class UpsertRule(OfRule):
    priority: Integer = 0
    match: Match = Field(default_factory=lambda: Match.model_validate({}))
    include: Selection = Field(default_factory=lambda: Selection.model_validate({}))
    exclude: Selection = Field(default_factory=lambda: Selection.model_validate({}))
    include_shared: bool = False
    status: Standing = "active"


@operation(Capability.OPERATOR, ADMIN)
def upsert_workspace_routing_rule(call: Call, request: UpsertRule) -> Rule:
    """Say which members a query consults, by the terms in it. Higher priority decides first."""
    profile, rule = _editable(call, request), Rule.model_validate(request.as_json())
    others = [each for each in profile.routing_rules if each.rule_key != rule.rule_key]
    _save(call, profile, routing_rules=[*others, rule])
    return rule


@operation(Capability.OPERATOR, ADMIN)
def remove_workspace_routing_rule(call: Call, request: OfRule) -> dict[str, int]:
    """Delete a routing rule."""
    profile = _editable(call, request)
    kept = [each for each in profile.routing_rules if each.rule_key != request.rule_key]
    _save(call, profile, routing_rules=kept)
    return {"removed": len(profile.routing_rules) - len(kept)}


def _is(member: Member, name: str | None, place: Place | None) -> bool:
    return member.name == name or bool(
        place and place.name == (member.scope_type, member.scope_key)
    )


def _place(call: Call, request: Scoped) -> Place:
    name = call.scope_name(request)
    return Place.model_validate({"scopeType": name.type.value, "scopeKey": name.key})


def _as_seen(call: Call, row: Workspace | None) -> WorkspaceProfile | None:
    if row is None:
        return None
    profile, members = WorkspaceProfile.model_validate(row.profile), []
    for member in profile.members:
        try:
            place = _place(call, scoped(member.scope_type, member.scope_key))
        except Forbidden:
            continue
        members.append(member.model_copy(update=vars(place)))
    if not (call.principal.has_every_scope or any(each.scope_type != "local" for each in members)):
        return None
    return profile.model_copy(update={"members": members})


def _editable(call: Call, request: OfWorkspace, *, create: bool = False) -> WorkspaceProfile:
    call.principal.require_every_scope()
    call.tx.lock("workspaces")
    if row := call.tx.get(Workspace, request.workspace_key):
        return WorkspaceProfile.model_validate(row.profile)
    if not create:
        raise NotFound("There is no such workspace.", code="workspace_not_found")
    now = call.tx.now()
    return WorkspaceProfile(workspace_key=request.workspace_key, created_at=now, updated_at=now)


def _save(call: Call, profile: WorkspaceProfile, **changes: Any) -> WorkspaceProfile:
    profile = profile.model_copy(update=changes | {"updated_at": call.tx.now()})
    call.tx.merge(Workspace(key=profile.workspace_key, profile=profile.as_json()))
    return profile
