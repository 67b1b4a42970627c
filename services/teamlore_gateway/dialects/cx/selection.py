"""Turn a selector into the scopes that the caller may reach."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field
from pydantic.json_schema import SkipJsonSchema
from sqlalchemy import Select, select

from teamlore.access import grants
from teamlore.common import scope_paths
from teamlore.common.scope_selectors import INFERRED, as_object
from teamlore.errors import Forbidden, InvalidRequest
from teamlore.scopes import tree
from teamlore.scopes.models import Scope, ScopeType
from teamlore.scopes.tree import ScopeName
from teamlore_gateway.arguments import Name, Query, SnakeCase, scoped
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.cx.inference import Resolution, by_folder_names, by_key

_NEEDS = {
    "path": ("path",),
    "project": ("project",),
    "repo": ("project", "repo"),
    "session": ("project", "session"),
    "descendants": ("path",),
    "subtree": ("path",),
    "set": ("paths",),
}
_BROAD = ("descendants", "subtree", "set", "all")
_LEVELS = (ScopeType.PROJECT, ScopeType.REPO, ScopeType.SESSION)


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

    def require_parts(self) -> None:
        if missing := [
            name for name in _NEEDS.get(self.kind, ()) if getattr(self, name) in (None, [])
        ]:
            raise InvalidRequest(
                f"A {self.kind} scope needs {' and '.join(missing)}.", code="invalid_scope"
            )

    def spelt_path(self) -> str:
        if self.kind not in _LEVELS:
            return scope_paths.checked(self.path or "")
        levels = _LEVELS[: _LEVELS.index(self.kind) + 1]
        names = {level: name for level in levels if (name := getattr(self, level)) is not None}
        if any("/" in name for name in names.values()):
            raise InvalidRequest("Invalid scope: an id holds no slash.", code="invalid_scope")
        return scope_paths.checked(
            "/".join([scope_paths.ROOT, *(f"{k}:{v}" for k, v in names.items())])
        )


Selector = Annotated[Choice, BeforeValidator(as_object)]
GLOBAL = Choice(kind="path", path=scope_paths.ROOT)


class Place(NamedTuple):
    path: str
    name: ScopeName
    scope: Scope | None
    resolution: Resolution | None = None


def visible(call: Call) -> Select[Scope]:
    """Local scopes, and shared ones with a name, have no path in Context Matters."""
    has_a_path = Scope.type.in_(_LEVELS) | (Scope.path == scope_paths.ROOT)
    return select(Scope).where(has_a_path, Scope.id.in_(call.reach)).order_by(Scope.path)


def one(call: Call, choice: Choice, *, must_reach: bool = True) -> Place:
    choice.require_parts()
    if choice.kind in _BROAD:
        raise InvalidRequest(
            f"Give one scope. `{choice.kind}` is for cx_search, cx_browse and cx_export.",
            code="invalid_scope",
        )
    if choice.kind != INFERRED:
        return at(call, choice.spelt_path(), must_reach=must_reach)
    if choice.scope_key:
        name = call.scope_name(scoped("repo", choice.scope_key))
        scope = tree.find(call.tx, name)
        path = scope.path if scope else tree.natural_path(name)
        return Place(path, name, scope, by_key(path, name.key))
    known = call.tx.scalars(visible(call).with_only_columns(Scope.path)).all()
    guess = by_folder_names(known, choice.cwd or "")
    return at(call, guess.resolved_scope, must_reach=False)._replace(resolution=guess)


def at(call: Call, path: str, *, must_reach: bool = True) -> Place:
    scope = tree.at_path(call.tx, path)
    if must_reach and not _reaches(call, path, scope):
        raise Forbidden(f"This token has no grant for {path}.")
    return Place(
        path, _granted_name(call, path) if scope is None else tree.name_of_path(path), scope
    )


def writable(call: Call, choice: Choice) -> tuple[Scope, bool]:
    """The scope, and whether it is new."""
    place = one(call, choice)
    if place.resolution and place.resolution.confidence != "high":
        raise InvalidRequest(
            "cwd names no one scope for sure. Give a path, or use `teamlore mcp` in the checkout.",
            code="invalid_scope",
        )
    if scope_paths.leaf(place.path)[0] == ScopeType.SESSION:
        tree.ensure(call.tx, at(call, scope_paths.chain(place.path)[1]).name)
    return tree.ensure(call.tx, place.name), place.scope is None


def many(call: Call, choice: Choice) -> tuple[dict[int, str], Resolution | None]:
    """Paths by scope id. One scope stands for itself alone."""
    choice.require_parts()
    found, resolution = visible(call), None
    if choice.kind == "set":
        found = found.where(
            Scope.path.in_(
                [at(call, scope_paths.checked(each)).path for each in choice.paths or []]
            )
        )
    elif choice.kind not in _BROAD:
        _, _, scope, resolution = one(call, choice)
        found = found.filter_by(id=scope.id if scope else 0)
    elif choice.kind != "all":
        root = choice.spelt_path()
        found = found.where((Scope.path == root) | Scope.path.startswith(f"{root}/"))
    return dict(call.tx.execute(found.with_only_columns(Scope.id, Scope.path)).all()), resolution


def _reaches(call: Call, path: str, scope: Scope | None) -> bool:
    if scope:
        return call.tx.scalar(visible(call).filter_by(id=scope.id)) is not None
    if scope_paths.leaf(path)[0] == ScopeType.SESSION:
        parent = scope_paths.chain(path)[1]
        return _reaches(call, parent, tree.at_path(call.tx, parent))
    return grants.allows(call.principal, _granted_name(call, path))


def _granted_name(call: Call, path: str) -> ScopeName:
    """A token for one repo can name it by its path before anything is stored there."""
    keys = (grant[5:] for grant in sorted(call.principal.scopes) if grant.startswith("repo:"))
    names = (ScopeName(ScopeType.REPO, key) for key in keys if key != "*")
    return next(
        (each for each in names if tree.natural_path(each) == path), tree.name_of_path(path)
    )
