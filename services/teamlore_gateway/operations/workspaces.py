"""Workspaces: which scopes are consulted together. A caller sees only members that it may read."""

from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.errors import Conflict, Forbidden, InvalidRequest
from teamlore.scopes import workspace_store, workspaces
from teamlore.scopes.workspaces import (
    Match,
    Member,
    Mode,
    Place,
    Plan,
    Rule,
    ScopeKind,
    Selection,
    WorkspaceProfile,
    WorkspaceStatus,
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
from teamlore_gateway.registry import FOR_ADMINS, FOR_EVERYONE, FOR_OPERATORS, operation

Slug = Annotated[str, Field(max_length=128, pattern=r"^[A-Za-z0-9][\w.-]*$")]


class Federated(Scoped):
    # The arguments of a search that may also consult the other members of a workspace.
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


@operation(Capability.READ, FOR_EVERYONE)
def resolve_workspace(call: Call, request: ResolveWorkspace) -> Plan:
    """Say which of a workspace's repos a query would consult, and why."""
    primary = scoped(
        request.primary_scope or request.scope, request.primary_scope_key or request.scope_key
    )
    return plan_for(
        call,
        request.workspace_key,
        primary,
        request.workspace_mode,
        request.query,
        request.consult_reason,
    )


def plan_for(
    call: Call, key: str, primary: Scoped, mode: Mode, query: str, reason: str | None
) -> Plan:
    """Plan a query over the members that the caller may read. In strict mode, warnings raise."""
    place = _resolve_place(call, primary)
    stored = workspace_store.find(call.tx, key)
    profile = _visible_profile(call, stored)
    plan = workspaces.plan(profile, place, mode, query, reason)
    if mode == "strict" and plan.warnings:
        warning = plan.warnings[0]
        raise Conflict(warning.message, code=warning.code)
    return plan


class ListWorkspaces(Request):
    status: WorkspaceStatus = "active"
    limit: Annotated[int, Field(ge=1, le=500)] = 100


@operation(Capability.READ, FOR_OPERATORS | FOR_ADMINS)
def list_workspaces(call: Call, request: ListWorkspaces) -> list[WorkspaceProfile]:
    """List workspaces, with their members and routing rules."""
    profiles = []
    for stored in workspace_store.list_all(call.tx):
        profile = _visible_profile(call, stored)
        if profile and profile.status == request.status:
            profiles.append(profile)
        if len(profiles) == request.limit:
            break
    return profiles


class WorkspaceRequest(Request):
    workspace_key: Slug


@operation(Capability.READ, FOR_OPERATORS | FOR_ADMINS)
def get_workspace(call: Call, request: WorkspaceRequest) -> WorkspaceProfile | None:
    """One workspace, with its members and routing rules. Null if there is none."""
    return _visible_profile(call, workspace_store.find(call.tx, request.workspace_key))


class UpsertProfile(WorkspaceRequest):
    display_name: Name | None = None
    canonical_scope: ScopeKind = "repo"
    canonical_scope_key: Name | None = None
    status: WorkspaceStatus = "active"
    metadata: Metadata | None = None


@operation(Capability.OPERATOR, FOR_ADMINS)
def upsert_workspace_profile(call: Call, request: UpsertProfile) -> WorkspaceProfile:
    """Create, change or reactivate a workspace. It takes effect only in calls that name it."""
    call.principal.require_every_scope()
    profile = workspace_store.lock_or_start(call.tx, request.workspace_key)
    profile.status = request.status
    if request.display_name is not None:
        profile.display_name = request.display_name
    if request.metadata is not None:
        profile.metadata = request.metadata
    if request.canonical_scope_key:
        place = _resolve_place(call, scoped(request.canonical_scope, request.canonical_scope_key))
        profile.canonical_scope_type = place.scope_type
        profile.canonical_scope_key = place.scope_key
    workspace_store.save(call.tx, profile)
    return profile


@operation(Capability.OPERATOR, FOR_ADMINS)
def deactivate_workspace_profile(call: Call, request: WorkspaceRequest) -> WorkspaceProfile:
    """Switch a workspace off. Upserting its key switches it on again."""
    profile = _lock_profile(call, request)
    profile.status = "inactive"
    workspace_store.save(call.tx, profile)
    return profile


class UpsertMember(WorkspaceRequest, Scoped):
    name: Name
    role: Name = "member"
    priority: Integer = 0
    include_by_default: bool = False
    allow_local: bool = False


@operation(Capability.OPERATOR, FOR_ADMINS)
def upsert_workspace_member(call: Call, request: UpsertMember) -> Member:
    """Add a scope to a workspace, or change the member of that name."""
    profile = _lock_profile(call, request)
    if request.scope == "local" and not request.allow_local:
        raise InvalidRequest("A local scope is one person's. Pass allowLocal to add it anyway.")
    place = _resolve_place(call, request)
    member = Member(
        name=request.name,
        scope_type=place.scope_type,
        scope_key=place.scope_key,
        role=request.role,
        priority=request.priority,
        include_by_default=request.include_by_default,
    )
    workspace_store.put_member(call.tx, profile, member)
    return member


class RemoveResult(Shape):
    removed: int


class RemoveMember(WorkspaceRequest, Scoped):
    name: Name | None = None


@operation(Capability.OPERATOR, FOR_ADMINS)
def remove_workspace_member(call: Call, request: RemoveMember) -> RemoveResult:
    """Take a member out of a workspace, by its name or its scope."""
    profile = _lock_profile(call, request)
    # A name takes precedence over the scope arguments.
    place = None if request.name else _resolve_place(call, request)
    count = workspace_store.remove_members(call.tx, profile, request.name, place)
    return RemoveResult(removed=count)


class RuleRequest(WorkspaceRequest):
    rule_key: Slug


class UpsertRule(RuleRequest):
    priority: Integer = 0
    match: Match = Field(default_factory=lambda: Match.model_validate({}))
    include: Selection = Field(default_factory=lambda: Selection.model_validate({}))
    exclude: Selection = Field(default_factory=lambda: Selection.model_validate({}))
    include_shared: bool = False
    status: WorkspaceStatus = "active"


@operation(Capability.OPERATOR, FOR_ADMINS)
def upsert_workspace_routing_rule(call: Call, request: UpsertRule) -> Rule:
    """Say which members a query consults, by the terms in it. Higher priority decides first."""
    profile = _lock_profile(call, request)
    rule = Rule(
        rule_key=request.rule_key,
        priority=request.priority,
        match=request.match,
        include=request.include,
        exclude=request.exclude,
        include_shared=request.include_shared,
        status=request.status,
    )
    workspace_store.put_rule(call.tx, profile, rule)
    return rule


@operation(Capability.OPERATOR, FOR_ADMINS)
def remove_workspace_routing_rule(call: Call, request: RuleRequest) -> RemoveResult:
    """Delete a routing rule."""
    profile = _lock_profile(call, request)
    count = workspace_store.remove_rule(call.tx, profile, request.rule_key)
    return RemoveResult(removed=count)


def _lock_profile(call: Call, request: WorkspaceRequest) -> WorkspaceProfile:
    call.principal.require_every_scope()
    return workspace_store.lock(call.tx, request.workspace_key)


def _resolve_place(call: Call, request: Scoped) -> Place:
    """Resolve the scope that a request names. It raises `Forbidden` if the caller has no grant."""
    # A workspace knows a repo as a whole, and not anyone's private part of it.
    name = call.scope_name(request, "repo" if request.is_about_a_repo else None)
    return Place.model_validate({"scopeType": name.type.value, "scopeKey": name.key})


def _visible_profile(call: Call, profile: WorkspaceProfile | None) -> WorkspaceProfile | None:
    """Return the profile with only the members that the caller may read, or None to hide it.

    A member whose repo was renamed gets its new key.
    """
    if profile is None:
        return None
    readable = []
    for member in profile.members:
        try:
            place = _resolve_place(call, scoped(member.scope_type, member.scope_key))
        except Forbidden:
            continue
        readable.append(member.model_copy(update={"scope_key": place.scope_key}))
    # Everyone may read a local scope of their own, so that alone does not make them a member.
    is_member = any(member.scope_type != "local" for member in readable)
    if not (is_member or call.principal.has_every_scope):
        return None
    return profile.model_copy(update={"members": readable})
