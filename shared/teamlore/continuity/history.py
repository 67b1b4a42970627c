"""Branches and commits of a repo's context. The log's session holds the heads."""

from collections.abc import Iterator

from pydantic import Field

from teamlore.checkpoints.models import Checkpoint
from teamlore.common.event_log import CONTEXT_OP
from teamlore.common.shapes import Shape
from teamlore.common.text import one_line
from teamlore.continuity import log, records, state
from teamlore.continuity.state import Side, State
from teamlore.db.database import Tx
from teamlore.errors import Conflict, NotFound
from teamlore.evidence.models import Event, Session
from teamlore.evidence.typed import Typed
from teamlore.ids import new_id

MAIN = "main"


class Refs(Shape):
    active_branch: str = MAIN
    branches: dict[str, str | None] = Field({MAIN: None})


class History:
    """To change anything, hold the log's lock and then the scope's."""

    def __init__(self, tx: Tx, session: Session | None, scope_id: int, author: str) -> None:
        self._tx, self._session, self._scope_id, self._author = tx, session, scope_id, author
        self.refs = Refs.model_validate(
            ((session and session.working_context) or {}).get("refs", {})
        )

    @property
    def head(self) -> str | None:
        return self.refs.branches[self.refs.active_branch]

    def uncommitted(self) -> list[str]:
        return state.differing(state.current(self._tx, self._scope_id), self._state_at(self.head))

    def commit(self, message: str, *more_parents: str) -> str:
        name = f"ctx-{self._tx.now():%Y%m%d-%H%M%S}-{new_id()[-12:]}"
        details = {
            "branch": self.refs.active_branch,
            "parents": [*filter(None, [self.head]), *more_parents],
            "versions": {each.uuid: each.version for each in state.held(self._tx, self._scope_id)},
        }
        self.refs.branches[self.refs.active_branch] = name
        event = self._save(f"Context commit on {self.refs.active_branch}: {one_line(message, 300)}")
        records.add(self._tx, self._scope_id, records.COMMIT, name, message, details, event)
        return name

    def branch(self, name: str, start: str | None) -> None:
        if name in self.refs.branches:
            raise Conflict(f"The context branch {name!r} exists.", code="key_taken")
        self.refs.branches[name] = self._resolve(start) if start else self.head
        self._save(f"New context branch {name}")

    def switch(self, name: str) -> list[str]:
        head = self._head_of(name)
        if name == self.refs.active_branch:
            return []
        changed = []
        # With the same head, what is not committed comes along.
        if head != self.head:
            self._require_clean()
            changed = self._restore(self._state_at(head), f"Switched to the context {name}.")
        self.refs.active_branch = name
        self._save(f"Switched to the context branch {name}")
        return changed

    def merge(
        self, source: str, target: str, prefer: Side | None
    ) -> tuple[list[str], list[dict[str, str | None]]]:
        """What changed, and the conflicts. With any, and no side preferred, nothing changes."""
        theirs, ours = self._resolve(source), self._head_of(target)
        known = {each.source_ref for each in self.ancestry(ours)}
        if theirs is None or theirs in known:
            return [], []
        self._require_clean()
        base = next(
            (each.source_ref for each in self.ancestry(theirs) if each.source_ref in known), None
        )
        old, kept, other = map(self._state_at, (base, ours, theirs))
        result, conflicts = state.merged(old, kept, other, prefer)
        if conflicts and not prefer:
            return [], conflicts
        self.refs.active_branch, message = target, f"Merged {source} into {target}."
        self._restore(result, message)
        self.commit(message, theirs)
        return state.differing(kept, result), conflicts

    def ancestry(self, head: str | None) -> Iterator[Checkpoint]:
        """Newest first, so no commit comes before its child."""
        waiting = {found.id: found for found in filter(None, [self._find(head)])}
        while waiting:
            yield (commit := waiting.pop(max(waiting)))
            parents = filter(None, map(self._find, (commit.details or {})["parents"]))
            waiting |= {each.id: each for each in parents}

    def _find(self, name: str | None) -> Checkpoint | None:
        return self._tx.scalar(
            records.of_kind(self._scope_id, records.COMMIT).filter_by(source_ref=name or "")
        )

    def _state_at(self, name: str | None) -> State:
        commit = self._find(name)
        return (
            state.at(self._tx, self._scope_id, (commit.details or {})["versions"]) if commit else {}
        )

    def _resolve(self, name: str) -> str | None:
        return name if self._find(name) else self._head_of(name)

    def _head_of(self, name: str) -> str | None:
        if name not in self.refs.branches:
            raise NotFound(f"There is no context branch {name!r}.", code="branch_not_found")
        return self.refs.branches[name]

    def _require_clean(self) -> None:
        if keys := self.uncommitted():
            message = (
                f"Commit the context first. These have changed: {one_line(', '.join(keys), 300)}."
            )
            raise Conflict(message, code="uncommitted_context")

    def _restore(self, wanted: State, reason: str) -> list[str]:
        return state.restore(self._tx, self._scope_id, wanted, self._author, reason)

    def _save(self, summary: str) -> Event:
        assert self._session
        own = {"refs": self.refs.as_json(), "updatedAt": self._tx.now().isoformat()}
        self._session.working_context = (self._session.working_context or {}) | own
        return log.record(self._tx, self._session, summary, Typed(kind=CONTEXT_OP), self._author)
