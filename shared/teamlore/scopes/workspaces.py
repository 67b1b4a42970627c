"""A workspace's profile, and the plan of which of its scopes a query consults.

The primary scope is the one that the query is made from.
Profiles are stored as JSON, so a new field needs a default.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from teamlore.common.limits import IDENTIFIER_CHARS
from teamlore.common.scope_keys import canonical_key
from teamlore.common.shapes import Shape

ScopeKind = Literal["repo", "shared", "local"]
WorkspaceStatus = Literal["active", "inactive"]
Mode = Literal["auto", "off", "strict"]
Names = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=IDENTIFIER_CHARS)]],
    Field(max_length=50, default_factory=list),
]
_PRIMARY_REASON = "primary_scope"


class Place(Shape):
    """A scope, as a workspace names it."""

    scope_type: ScopeKind
    scope_key: str


class Member(Shape):
    name: str
    scope_type: ScopeKind
    scope_key: str
    role: str = "member"
    priority: int = 0
    include_by_default: bool = False

    @property
    def place(self) -> Place:
        return Place(scope_type=self.scope_type, scope_key=self.scope_key)

    def is_at(self, place: Place) -> bool:
        """Say whether this is that scope, though one of the two may have its repo's former key."""
        has_same_key = canonical_key(self.scope_key) == canonical_key(place.scope_key)
        return has_same_key and self.scope_type == place.scope_type


class Match(Shape):
    """When a routing rule applies. An empty list sets no condition."""

    model_config = ConfigDict(extra="forbid")
    terms_any: Names
    terms_all: Names
    consult_reasons_any: Names

    def holds(self, query: str, reason: str | None) -> bool:
        """Say whether the query, and the reason for asking it, meet every condition."""
        query = query.casefold()
        if self.terms_any and not any(term.casefold() in query for term in self.terms_any):
            return False
        if self.consult_reasons_any and reason not in self.consult_reasons_any:
            return False
        return all(term.casefold() in query for term in self.terms_all)


class Selection(Shape):
    """Some members of a workspace, by role, name or scope key."""

    model_config = ConfigDict(extra="forbid")
    roles: Names
    members: Names
    scope_keys: Names

    def selects(self, member: Member) -> bool:
        is_named = member.name in self.members or member.scope_key in self.scope_keys
        return is_named or member.role in self.roles


class Rule(Shape):
    """A routing rule: which members a matching query consults, and which it does not."""

    rule_key: str
    priority: int = 0
    match: Match
    include: Selection
    exclude: Selection
    include_shared: bool = False
    status: WorkspaceStatus = "active"


class WorkspaceProfile(Shape):
    workspace_key: str
    display_name: str | None = None
    canonical_scope_type: ScopeKind = "repo"
    canonical_scope_key: str | None = None
    status: WorkspaceStatus = "active"
    metadata: dict[str, Any] = Field(default_factory=dict)
    members: list[Member] = Field(default_factory=list)
    routing_rules: list[Rule] = Field(default_factory=list)
    created_at: datetime
    updated_at: datetime


class PlannedScope(Shape):
    """A scope in a plan, with the reasons why it is consulted or left out."""

    scope_type: ScopeKind
    scope_key: str
    member_name: str | None = None
    role: str | None = None
    priority: int = 0
    included_because: list[str] = Field(default_factory=list)
    excluded_because: list[str] = Field(default_factory=list)


class PlanWarning(Shape):
    code: str
    message: str


class WorkspaceName(Shape):
    workspace_key: str
    display_name: str | None


class Plan(Shape):
    """Which scopes one query consults. The primary scope comes first."""

    enabled: bool = False
    mode: Mode
    workspace: WorkspaceName | None = None
    primary_scope: Place
    included_scopes: list[PlannedScope] = Field(default_factory=list)
    excluded_scopes: list[PlannedScope] = Field(default_factory=list)
    include_shared: bool = False
    matched_rules: list[Rule] = Field(default_factory=list)
    warnings: list[PlanWarning] = Field(default_factory=list)


def plan(
    profile: WorkspaceProfile | None, primary: Place, mode: Mode, query: str, reason: str | None
) -> Plan:
    """Work out which members of a workspace a query consults."""
    if mode == "off":
        return _primary_only_plan(primary, mode)
    if profile is None:
        warning = PlanWarning(code="workspace_not_found", message="There is no such workspace.")
        return _primary_only_plan(primary, mode, warning)
    if problem := _why_unusable(profile, primary):
        return _primary_only_plan(primary, mode, problem)

    rules = _matching_rules(profile, query, reason)
    result = Plan(
        enabled=True,
        mode=mode,
        workspace=WorkspaceName(
            workspace_key=profile.workspace_key, display_name=profile.display_name
        ),
        primary_scope=primary,
        include_shared=any(rule.include_shared for rule in rules),
        matched_rules=rules,
    )
    highest_first = sorted(profile.members, key=lambda member: (-member.priority, member.name))
    for member in highest_first:
        planned = _plan_member(member, profile, primary, rules)
        if planned.excluded_because:
            result.excluded_scopes.append(planned)
        else:
            result.included_scopes.append(planned)
    # Move the primary scope to the front: False sorts before True, and the sort is stable.
    result.included_scopes.sort(key=lambda planned: _PRIMARY_REASON not in planned.included_because)
    return result


def _primary_only_plan(primary: Place, mode: Mode, warning: PlanWarning | None = None) -> Plan:
    """Make the plan of a query that uses no workspace."""
    planned = PlannedScope(
        scope_type=primary.scope_type,
        scope_key=primary.scope_key,
        included_because=[_PRIMARY_REASON],
    )
    warnings = [warning] if warning else []
    return Plan(mode=mode, primary_scope=primary, included_scopes=[planned], warnings=warnings)


def _why_unusable(profile: WorkspaceProfile, primary: Place) -> PlanWarning | None:
    """Say why the workspace cannot serve this scope, if it cannot."""
    if profile.status != "active":
        return PlanWarning(code="workspace_inactive", message="The workspace is inactive.")
    if not any(member.is_at(primary) for member in profile.members):
        message = f"{primary.scope_key} is no member of the workspace."
        return PlanWarning(code="primary_scope_not_workspace_member", message=message)
    return None


def _matching_rules(profile: WorkspaceProfile, query: str, reason: str | None) -> list[Rule]:
    """List the active rules that apply to the query, highest priority first."""
    active = [rule for rule in profile.routing_rules if rule.status == "active"]
    matching = [rule for rule in active if rule.match.holds(query, reason)]
    return sorted(matching, key=lambda rule: (-rule.priority, rule.rule_key))


def _plan_member(
    member: Member, profile: WorkspaceProfile, primary: Place, rules: list[Rule]
) -> PlannedScope:
    planned = PlannedScope(
        scope_type=member.scope_type,
        scope_key=member.scope_key,
        member_name=member.name,
        role=member.role,
        priority=member.priority,
    )
    excluding_rule = _excluding_rule(member, rules)
    if excluding_rule and not member.is_at(primary):
        planned.excluded_because = [f"excluded_by_rule:{excluding_rule.rule_key}"]
        return planned
    planned.included_because = _reasons_to_include(member, profile, primary, rules)
    if not planned.included_because:
        planned.excluded_because = ["no_query_signal"]
    return planned


def _excluding_rule(member: Member, rules: list[Rule]) -> Rule | None:
    """Find the rule that leaves a member out. The first rule that selects the member decides."""
    for rule in rules:
        if rule.exclude.selects(member):
            return rule
        if rule.include.selects(member):
            return None
    return None


def _reasons_to_include(
    member: Member, profile: WorkspaceProfile, primary: Place, rules: list[Rule]
) -> list[str]:
    reasons = []
    if member.is_at(primary):
        reasons.append(_PRIMARY_REASON)
    if member.include_by_default:
        reasons.append("include_by_default")
    has_canonical_type = member.scope_type == profile.canonical_scope_type
    if has_canonical_type and member.scope_key == profile.canonical_scope_key:
        reasons.append("canonical_scope")
    for rule in rules:
        if rule.include.selects(member):
            reasons.append(f"routing_rule:{rule.rule_key}")
    return reasons
