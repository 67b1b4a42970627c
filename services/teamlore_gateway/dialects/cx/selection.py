"""Resolve a selector, the `scope` argument of a cx tool, to scopes that the caller may access."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field
from pydantic.json_schema import SkipJsonSchema

from teamlore.access import grants
from teamlore.common import scope_paths
from teamlore.common.scope_selectors import INFERRED, as_object
from teamlore.errors import Forbidden, InvalidRequest
from teamlore.scopes import by_path, tree
from teamlore.scopes.models import Scope, ScopeType
from teamlore.scopes.tree import ScopeName
from teamlore_gateway.arguments import Name, Query, SnakeCase, scoped
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.cx.inference import (
    Resolution,
    resolve_by_folder_names,
    resolve_by_repo_key,
)

# The fields that each kind of selector needs.
_REQUIRED_FIELDS = {
    "path": ("path",),
    "project": ("project",),
    "repo": ("project", "repo"),
    "session": ("project", "session"),
    "descendants": ("path",),
    "subtree": ("path",),
    "set": ("paths",),
}
# The kinds of selector that can name more than one scope.
_MULTI_SCOPE_KINDS = ("descendants", "subtree", "set", "all")


# A selector in its object form, such as `{"kind": "repo", "project": "acme", "repo": "api"}`.
class Choice(SnakeCase):
    kind: Literal[
        "path", "cwd_inferred", "project", "repo", "session", "descendants", "subtree", "set", "all"
    ]
    path: Query | None = None
    paths: Annotated[list[Query], Field(max_length=200)] | None = None
    cwd: Query | None = None
    project: Query | None = None
    repo: Query | None = None
    session: Query | None = None
    # The key of the repo at `cwd`. teamlore's own clients get it from git, and add it.
    scope_key: SkipJsonSchema[Name | None] = Field(None, alias="scopeKey")

    def require_fields(self) -> None:
        required = _REQUIRED_FIELDS.get(self.kind, ())
        missing = [name for name in required if getattr(self, name) in (None, [])]
        if missing:
            raise InvalidRequest(
                f"A {self.kind} scope needs {' and '.join(missing)}.", code="invalid_scope"
            )

    def as_path(self) -> str:
        """Return `path`, or build one such as `global/project:acme/repo:api` from the names."""
        if self.kind not in by_path.LEVELS:
            return scope_paths.require_valid(self.path or "")
        segments = [scope_paths.ROOT]
        names = {"project": self.project, "repo": self.repo, "session": self.session}
        for level, name in names.items():
            if name is not None:
                if "/" in name:
                    message = "Invalid scope: an id holds no slash."
                    raise InvalidRequest(message, code="invalid_scope")
                segments.append(f"{level}:{name}")
            if level == self.kind:
                break
        return scope_paths.require_valid("/".join(segments))


# Also accepts a selector that is written as a string, such as `global/project:acme`.
Selector = Annotated[Choice, BeforeValidator(as_object)]
GLOBAL = Choice(kind="path", path=scope_paths.ROOT)
EVERY_SCOPE = Choice(kind="all")


class Place(NamedTuple):
    """The one scope that a selector names."""

    path: str
    name: ScopeName
    # None if nothing is stored there yet.
    scope: Scope | None
    # Set if the scope was inferred from the working directory.
    resolution: Resolution | None = None


class Places(NamedTuple):
    """The stored scopes that a selector names."""

    # Each scope's path, by scope id.
    paths: dict[int, str]
    resolution: Resolution | None = None


def resolve_one(call: Call, choice: Choice, *, check_grant: bool = True) -> Place:
    """Resolve a selector that has to name a single scope."""
    choice.require_fields()
    if choice.kind in _MULTI_SCOPE_KINDS:
        raise InvalidRequest(
            f"Give one scope. `{choice.kind}` is for cx_search, cx_browse and cx_export.",
            code="invalid_scope",
        )
    if choice.kind == INFERRED:
        return _infer_place(call, choice)
    return _place_at(call, choice.as_path(), check_grant=check_grant)


def resolve_for_writing(call: Call, choice: Choice) -> tuple[Scope, bool]:
    """Return the scope to write to, and whether this call created it."""
    place = resolve_one(call, choice)
    if place.resolution and place.resolution.confidence != "high":
        raise InvalidRequest(
            "cwd names no one scope for sure. Give a path, or use `teamlore mcp` in the checkout.",
            code="invalid_scope",
        )
    if _is_a_session(place.path):
        # Create the parent first, so that a new repo scope gets the key in the caller's grant.
        parent = _place_at(call, _parent_of(place.path))
        tree.ensure(call.tx, parent.name)
    is_new = place.scope is None
    return tree.ensure(call.tx, place.name), is_new


def resolve_many(call: Call, choice: Choice) -> Places:
    """Resolve any selector. A selector of one scope does not include that scope's ancestors."""
    choice.require_fields()
    if choice.kind == "all":
        return Places(by_path.paths_of(call.tx, call.visible_scope_ids))
    if choice.kind == "set":
        paths = [
            _place_at(call, scope_paths.require_valid(path)).path for path in choice.paths or []
        ]
        return Places(by_path.paths_of(call.tx, call.visible_scope_ids, at=paths))
    if choice.kind in ("descendants", "subtree"):
        return Places(by_path.paths_of(call.tx, call.visible_scope_ids, under=choice.as_path()))
    place = resolve_one(call, choice)
    if place.scope is None:
        return Places({}, place.resolution)
    path_by_id = by_path.paths_of(call.tx, call.visible_scope_ids, at=[place.path])
    return Places(path_by_id, place.resolution)


def _infer_place(call: Call, choice: Choice) -> Place:
    if choice.scope_key:
        name = call.scope_name(scoped("repo", choice.scope_key))
        scope = tree.find(call.tx, name)
        path = scope.path if scope else tree.natural_path(name)
        return Place(path, name, scope, resolve_by_repo_key(path, name.key))
    known_paths = list(by_path.paths_of(call.tx, call.visible_scope_ids).values())
    resolution = resolve_by_folder_names(known_paths, choice.cwd or "")
    place = _place_at(call, resolution.resolved_scope, check_grant=False)
    return place._replace(resolution=resolution)


def _place_at(call: Call, path: str, *, check_grant: bool = True) -> Place:
    scope = tree.at_path(call.tx, path)
    if check_grant and not _has_grant(call, path, scope):
        raise Forbidden(f"This token has no grant for {path}.")
    name = tree.name_of_path(path) if scope else _name_for_new_scope(call, path)
    return Place(path, name, scope)


def _has_grant(call: Call, path: str, scope: Scope | None) -> bool:
    """Say whether the caller may use the scope at a path. `scope` is None if it does not exist."""
    if scope:
        return scope.id in by_path.paths_of(call.tx, call.visible_scope_ids, at=[path])
    if _is_a_session(path):
        parent = _parent_of(path)
        return _has_grant(call, parent, tree.at_path(call.tx, parent))
    return grants.allows(call.principal, _name_for_new_scope(call, path))


def _name_for_new_scope(call: Call, path: str) -> ScopeName:
    """Name the scope at a path where nothing is stored yet.

    If the token has a grant for a repo that belongs at this path, the scope gets that repo's key.
    """
    for grant in sorted(call.principal.scopes):
        scope_type, _, key = grant.partition(":")
        if scope_type == ScopeType.REPO and key != "*":
            name = ScopeName(ScopeType.REPO, key)
            if tree.natural_path(name) == path:
                return name
    return tree.name_of_path(path)


def _is_a_session(path: str) -> bool:
    level, _ = scope_paths.leaf(path)
    return level == ScopeType.SESSION


def _parent_of(path: str) -> str:
    # The chain starts with the path itself.
    return scope_paths.chain(path)[1]
