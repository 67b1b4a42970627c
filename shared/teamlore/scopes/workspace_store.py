"""Read and change workspaces. Each is stored as one JSON profile."""

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.errors import NotFound
from teamlore.scopes.models import Workspace
from teamlore.scopes.workspaces import Member, Place, Rule, WorkspaceProfile


def find(tx: Tx, key: str) -> WorkspaceProfile | None:
    row = tx.get(Workspace, key)
    return WorkspaceProfile.model_validate(row.profile) if row else None


def list_all(tx: Tx) -> list[WorkspaceProfile]:
    rows = tx.scalars(select(Workspace).order_by(Workspace.key))
    return [WorkspaceProfile.model_validate(row.profile) for row in rows]


def lock(tx: Tx, key: str) -> WorkspaceProfile:
    """Lock all workspaces against other writers, and return this one."""
    tx.lock("workspaces")
    profile = find(tx, key)
    if profile is None:
        raise NotFound("There is no such workspace.", code="workspace_not_found")
    return profile


def lock_or_start(tx: Tx, key: str) -> WorkspaceProfile:
    """Like `lock`, but return a new, empty profile if the workspace does not exist."""
    tx.lock("workspaces")
    now = tx.now()
    return find(tx, key) or WorkspaceProfile(workspace_key=key, created_at=now, updated_at=now)


def save(tx: Tx, profile: WorkspaceProfile) -> None:
    profile.updated_at = tx.now()
    tx.merge(Workspace(key=profile.workspace_key, profile=profile.as_json()))


def put_member(tx: Tx, profile: WorkspaceProfile, member: Member) -> None:
    """Add a member. It replaces those that have its name or its scope."""
    profile.members = _other_members(profile, member.name, member.place)
    profile.members.append(member)
    save(tx, profile)


def remove_members(tx: Tx, profile: WorkspaceProfile, name: str | None, place: Place | None) -> int:
    """Remove the members that have this name or this scope, and count them."""
    count_before = len(profile.members)
    profile.members = _other_members(profile, name, place)
    save(tx, profile)
    return count_before - len(profile.members)


def put_rule(tx: Tx, profile: WorkspaceProfile, rule: Rule) -> None:
    """Add a routing rule. It replaces the one that has its key."""
    profile.routing_rules = _other_rules(profile, rule.rule_key)
    profile.routing_rules.append(rule)
    save(tx, profile)


def remove_rule(tx: Tx, profile: WorkspaceProfile, rule_key: str) -> int:
    """Remove the routing rule with this key, and say how many were removed."""
    count_before = len(profile.routing_rules)
    profile.routing_rules = _other_rules(profile, rule_key)
    save(tx, profile)
    return count_before - len(profile.routing_rules)


def _other_members(
    profile: WorkspaceProfile, name: str | None, place: Place | None
) -> list[Member]:
    return [member for member in profile.members if member.name != name and member.place != place]


def _other_rules(profile: WorkspaceProfile, rule_key: str) -> list[Rule]:
    return [rule for rule in profile.routing_rules if rule.rule_key != rule_key]
