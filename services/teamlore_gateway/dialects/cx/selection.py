"""Turn a selector into the scopes that the caller may reach."""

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
from teamlore_gateway.dialects.cx.inference import Resolution, by_folder_names, by_key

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
_BROAD = ("descendants", "subtree", "set", "all")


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
    # What teamlore's own clients make of `cwd`.
    scope_key: SkipJsonSchema[Name | None] = Field(None, alias="scopeKey")

    def require_fields(self) -> None:
        required = _REQUIRED_FIELDS.get(self.kind, ())
        missing = [name for name in required if getattr(self, name) in (None, [])]
        if missing:
            raise InvalidRequest(
                f"A {self.kind} scope needs {' and '.join(missing)}.", code="invalid_scope"
            )

    def as_path(self) -> str:
        """Return the path that the selector gives, whole or level by level."""
        if self.kind not in by_path.LEVELS:
            return scope_paths.checked(self.path or "")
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
        return scope_paths.checked("/".join(segments))


Selector = Annotated[Choice, BeforeValidator(as_object)]
GLOBAL = Choice(kind="path", path=scope_paths.ROOT)
EVERY_SCOPE = Choice(kind="all")


class Place(NamedTuple):
    """The one scope that a selector names."""

    path: str
    name: ScopeName
    # None if nothing is stored there yet.
    scope: Scope | None
    # How it was inferred, if it was.
    resolution: Resolution | None = None


class Places(NamedTuple):
    """The stored scopes that a selector names."""

    # By scope id.
    paths: dict[int, str]
    resolution: Resolution | None = None


def one(call: Call, choice: Choice, *, must_reach: bool = True) -> Place:
    """Resolve a selector that has to name a single scope."""
    choice.require_fields()
    if choice.kind in _BROAD:
        raise InvalidRequest(
            f"Give one scope. `{choice.kind}` is for cx_search, cx_browse and cx_export.",
            code="invalid_scope",
        )
    if choice.kind == INFERRED:
        return _inferred(call, choice)
    return _at(call, choice.as_path(), must_reach=must_reach)


def writable(call: Call, choice: Choice) -> tuple[Scope, bool]:
    """Return the scope to write to, and whether it had to be made."""
    place = one(call, choice)
    if place.resolution and place.resolution.confidence != "high":
        raise InvalidRequest(
            "cwd names no one scope for sure. Give a path, or use `teamlore mcp` in the checkout.",
            code="invalid_scope",
        )
    if _is_a_session(place.path):
        # Made first, so that a repo gets the key that the caller's grant names.
        parent = _at(call, _parent_of(place.path))
        tree.ensure(call.tx, parent.name)
    return tree.ensure(call.tx, place.name), place.scope is None


def many(call: Call, choice: Choice) -> Places:
    """Resolve any selector. One scope stands for itself alone, without its ancestors."""
    choice.require_fields()
    if choice.kind == "all":
        return Places(by_path.paths_of(call.tx, call.visible_scope_ids))
    if choice.kind == "set":
        paths = [_at(call, scope_paths.checked(path)).path for path in choice.paths or []]
        return Places(by_path.paths_of(call.tx, call.visible_scope_ids, at=paths))
    if choice.kind in ("descendants", "subtree"):
        return Places(by_path.paths_of(call.tx, call.visible_scope_ids, under=choice.as_path()))
    place = one(call, choice)
    if place.scope is None:
        return Places({}, place.resolution)
    return Places(
        by_path.paths_of(call.tx, call.visible_scope_ids, at=[place.path]), place.resolution
    )


def _inferred(call: Call, choice: Choice) -> Place:
    if choice.scope_key:
        name = call.scope_name(scoped("repo", choice.scope_key))
        scope = tree.find(call.tx, name)
        path = scope.path if scope else tree.natural_path(name)
        return Place(path, name, scope, by_key(path, name.key))
    known_paths = list(by_path.paths_of(call.tx, call.visible_scope_ids).values())
    resolution = by_folder_names(known_paths, choice.cwd or "")
    place = _at(call, resolution.resolved_scope, must_reach=False)
    return place._replace(resolution=resolution)


def _at(call: Call, path: str, *, must_reach: bool = True) -> Place:
    scope = tree.at_path(call.tx, path)
    if must_reach and not _reaches(call, path, scope):
        raise Forbidden(f"This token has no grant for {path}.")
    name = tree.name_of_path(path) if scope else _granted_name(call, path)
    return Place(path, name, scope)


def _reaches(call: Call, path: str, scope: Scope | None) -> bool:
    if scope:
        return scope.id in by_path.paths_of(call.tx, call.visible_scope_ids, at=[path])
    if _is_a_session(path):
        parent = _parent_of(path)
        return _reaches(call, parent, tree.at_path(call.tx, parent))
    return grants.allows(call.principal, _granted_name(call, path))


def _granted_name(call: Call, path: str) -> ScopeName:
    """Name the scope at a path where nothing is stored yet.

    A token for one repo may use that repo's path, and the scope then gets the repo's key.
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
    return scope_paths.chain(path)[1]
