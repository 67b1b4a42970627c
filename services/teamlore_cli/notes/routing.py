"""Decide whether a proposal applies at once or waits for a person."""

from teamlore.common import sections
from teamlore_cli.notes.edits import Draft
from teamlore_cli.notes.manifest import Manifest
from teamlore_cli.notes.paths import DURABLE, SHARED_NOTES, Category, category_of
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import Operation
from teamlore_cli.notes.results import Route

# The kinds of change that need no review, unless the manifest says otherwise.
_APPLIED_BY_DEFAULT = ("current", "current_shared", "sessions", "pitfalls_append")


def route_of(draft: Draft, manifest: Manifest) -> Route:
    """Return the route of the draft's strictest operation. Raise if that is `server_only`."""
    routes = {_route_of_operation(operation, draft, manifest) for operation in draft.operations}
    if "server_only" in routes:
        raise Rejection("server_only_category", "The manifest lets no agent change this category.")
    return "stage" if "stage" in routes else "apply"


def _route_of_operation(operation: Operation, draft: Draft, manifest: Manifest) -> Route:
    kind = _kind_of_change(operation)
    default: Route = "apply" if kind in _APPLIED_BY_DEFAULT else "stage"
    route = manifest.approval.get(kind) or default
    if route == "apply" and _always_needs_review(operation, draft):
        return "stage"
    return route


def _kind_of_change(operation: Operation) -> str:
    """Return the operation's key in the manifest's `approval` table, usually its category."""
    if operation.path == SHARED_NOTES:
        return "current_shared"
    category = category_of(operation.path)
    if category is Category.PITFALLS:
        if operation.operation == "append_to_section" and not sections.parse(operation.content):
            return "pitfalls_append"
        return "pitfalls_replace"
    return category or ""


def _always_needs_review(operation: Operation, draft: Draft) -> bool:
    """Tell whether the operation archives a section or overwrites a durable file."""
    if operation.is_archiving:
        return True
    if category_of(operation.path) in DURABLE and operation.if_exists == "replace":
        return bool(draft.read_stored(operation.path))
    return False
