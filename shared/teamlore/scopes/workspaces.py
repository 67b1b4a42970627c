"""A workspace's profile, and the plan of which of its scopes a question consults.

Profiles are stored: add fields only with defaults.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from teamlore.common.limits import IDENTIFIER_CHARS
from teamlore.common.shapes import Shape

ScopeKind = Literal["repo", "shared", "local"]
Standing = Literal["active", "inactive"]
Mode = Literal["auto", "off", "strict"]
Names = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=IDENTIFIER_CHARS)]],
    Field(max_length=50, default_factory=list),
]


class Place(Shape):
    scope_type: ScopeKind
    scope_key: str

    @property
    def name(self) -> tuple[str, str]:
        return self.scope_type, self.scope_key


class Member(Shape):
    name: str
    scope_type: ScopeKind
    scope_key: str
    role: str = "member"
    priority: int = 0
    include_by_default: bool = False


class Match(Shape):
    model_config = ConfigDict(extra="forbid")
    terms_any: Names
    terms_all: Names
    consult_reasons_any: Names

    def holds(self, query: str, reason: str | None) -> bool:
        query = query.casefold()
        return (
            (not self.terms_any or any(term.casefold() in query for term in self.terms_any))
            and all(term.casefold() in query for term in self.terms_all)
            and (not self.consult_reasons_any or reason in self.consult_reasons_any)
        )


class Selection(Shape):
    model_config = ConfigDict(extra="forbid")
    roles: Names
    members: Names
    scope_keys: Names

    def takes(self, member: Member) -> bool:
        is_named = member.name in self.members or member.scope_key in self.scope_keys
        return is_named or member.role in self.roles


class Rule(Shape):
    rule_key: str
    priority: int = 0
    match: Match
    include: Selection
    exclude: Selection
    include_shared: bool = False
    status: Standing = "active"


class WorkspaceProfile(Shape):
    workspace_key: str
    display_name: str | None = None
    canonical_scope_type: ScopeKind = "repo"
    canonical_scope_key: str | None = None
    status: Standing = "active"
    metadata: dict[str, Any] = Field(default_factory=dict)
    members: list[Member] = Field(default_factory=list)
    routing_rules: list[Rule] = Field(default_factory=list)
    created_at: datetime
    updated_at: datetime


class Planned(Shape):
    scope_type: ScopeKind
    scope_key: str
    member_name: str | None = None
    role: str | None = None
    priority: int = 0
    included_because: list[str] = Field(default_factory=list)
    excluded_because: list[str] = Field(default_factory=list)


class Notice(Shape):
    code: str
    message: str


class Heading(Shape):
    workspace_key: str
    display_name: str | None


class Plan(Shape):
    enabled: bool = False
    mode: Mode
    workspace: Heading | None = None
    primary_scope: Place
    included_scopes: list[Planned] = Field(default_factory=list)
    excluded_scopes: list[Planned] = Field(default_factory=list)
    include_shared: bool = False
    matched_rules: list[Rule] = Field(default_factory=list)
    warnings: list[Notice] = Field(default_factory=list)


def plan(
    profile: WorkspaceProfile | None, primary: Place, mode: Mode, query: str, reason: str | None
) -> Plan:
    result = Plan(mode=mode, primary_scope=primary)
    if mode == "off" or profile is None or (fault := _fault(profile, primary)):
        if mode != "off":
            missing = Notice(code="workspace_not_found", message="There is no such workspace.")
            result.warnings = [fault if profile and fault else missing]
        result.included_scopes = [Planned(**vars(primary), included_because=["primary_scope"])]
        return result
    active = (rule for rule in profile.routing_rules if rule.status == "active")
    rules = sorted(active, key=lambda rule: (-rule.priority, rule.rule_key))
    result.enabled = True
    result.workspace = Heading(
        workspace_key=profile.workspace_key, display_name=profile.display_name
    )
    result.matched_rules = [rule for rule in rules if rule.match.holds(query, reason)]
    result.include_shared = any(rule.include_shared for rule in result.matched_rules)
    canonical = profile.canonical_scope_type, profile.canonical_scope_key
    for member in sorted(profile.members, key=lambda each: (-each.priority, each.name)):
        planned = _planned(member, primary, canonical, result.matched_rules)
        (result.excluded_scopes if planned.excluded_because else result.included_scopes).append(
            planned
        )
    result.included_scopes.sort(key=lambda each: "primary_scope" not in each.included_because)
    return result


def _fault(profile: WorkspaceProfile, primary: Place) -> Notice | None:
    if profile.status != "active":
        return Notice(code="workspace_inactive", message="The workspace is inactive.")
    if primary.name not in {(each.scope_type, each.scope_key) for each in profile.members}:
        message = f"{primary.scope_key} is no member of the workspace."
        return Notice(code="primary_scope_not_workspace_member", message=message)
    return None


def _planned(member: Member, primary: Place, canonical: object, rules: list[Rule]) -> Planned:
    name = member.scope_type, member.scope_key
    tests = {
        "primary_scope": name == primary.name,
        "include_by_default": member.include_by_default,
        "canonical_scope": name == canonical,
        **{f"routing_rule:{rule.rule_key}": rule.include.takes(member) for rule in rules},
    }
    included = [reason for reason, holds in tests.items() if holds]
    # The first rule that speaks of a member decides.
    first = next((r for r in rules if r.exclude.takes(member) or r.include.takes(member)), None)
    excluded = [] if included else ["no_query_signal"]
    if first and first.exclude.takes(member) and name != primary.name:
        included, excluded = [], [f"excluded_by_rule:{first.rule_key}"]
    return Planned(
        **member.model_dump(exclude={"name", "include_by_default"}),
        member_name=member.name,
        included_because=included,
        excluded_because=excluded,
    )
