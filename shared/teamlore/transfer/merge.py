"""Add an export to a store that is in use. What the store holds is never changed.

Rows get new integer ids. Tokens, caps and workspaces are the receiving team's, and are left out.
So are sleep's records and the graph, which the next cycle builds again.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sqlalchemy import Table, exists, select, tuple_

from teamlore.checkpoints import scheduling
from teamlore.db.database import Tx, upsert
from teamlore.erasure.purge import Purge
from teamlore.errors import InvalidRequest
from teamlore.evidence import integrity, sessions
from teamlore.evidence.models import EventRole, Session
from teamlore.evidence.repeats import without_repeats
from teamlore.evidence.sessions import NewEvent
from teamlore.jobs.kinds import Consolidate, Sleep
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion, SleepProgress, Tombstone
from teamlore.review import proposals
from teamlore.scopes import tree
from teamlore.scopes.models import Scope, ScopeAlias, ScopeType
from teamlore.spend.models import Outcome
from teamlore.transfer.export import pages
from teamlore.transfer.format import exported_tables
from teamlore.transfer.indexing import index_rows

Row = dict[str, Any]

# For tables with integer ids: by what a row is known in both stores.
_IDENTITY = {
    "sessions": ("scope_id", "external_id"),
    "checkpoints": ("uuid",),
    "memories": ("scope_id", "key"),
    "proposals": ("uuid",),
    "provider_calls": ("day", "created_at", "scope_id"),
}
# These rows make sense only beside the rest of their parent's history.
_FOLLOWS = {
    "events": "sessions",
    "branch_tips": "sessions",
    "hot_rows": "sessions",
    "open_risks": "sessions",
    "checkpoints": "sessions",
    "jobs": "sessions",
    "memory_versions": "memories",
}
_REFERENCES = {
    "scope_id": "scopes",
    "session_id": "sessions",
    "checkpoint_id": "checkpoints",
    "memory_id": "memories",
    "proposal_id": "proposals",
}
_NOT_MERGED = frozenset(
    "tokens limits scopes workspaces tombstones "
    "cycles cycle_changes entities mentions relations retrievals".split()
)


class Merge:
    def __init__(self, source: Tx, tx: Tx) -> None:
        self._source, self._tx = source, tx
        self._added: Counter[str] = Counter()
        # By table: each exported id's id here, and which of those were here before.
        self._ids: defaultdict[str, dict[int, int]] = defaultdict(dict)
        self._known: defaultdict[str, set[int]] = defaultdict(set)
        self._reconcile: dict[str, Callable[[list[Row]], None]] = {
            "events": self._append_missing_turns,
            "memories": self._propose_differences,
        }

    def run(self) -> Counter[str]:
        self._merge_scopes()
        for table in exported_tables():
            for rows in [] if table.name in _NOT_MERGED else pages(self._source, table):
                self._merge(table, [self._translated(table, row) for row in rows])
        self._purge_again()
        return self._added

    def _purge_again(self) -> None:
        """What this store has purged does not come back, nor what the other made from it."""
        tx, doomed = self._tx, defaultdict[int, tuple[list[int], list[int]]](lambda: ([], []))
        for session in tx.scalars(select(Session).where(Session.purged_at.is_not(None))):
            if session.id in self._known["sessions"]:
                doomed[session.scope_id][0].append(session.id)
        buried = select(Memory).join(Tombstone, Tombstone.uuid == Memory.uuid)
        for memory in tx.scalars(buried):
            if memory.id not in self._known["memories"]:
                doomed[memory.scope_id][1].append(memory.id)
        for scope_id, (session_ids, memory_ids) in sorted(doomed.items()):
            (purge := Purge(tx, scope_id, "import")).run(session_ids, memory_ids)
            self._added.subtract({name: purge.counts[name] for name in ("memories", "proposals")})

    def _merge_scopes(self) -> None:
        ids = self._ids["scopes"]
        for scope in self._source.scalars(select(Scope).order_by(Scope.id)).all():
            aliases = self._source.scalars(select(ScopeAlias.alias).filter_by(scope_id=scope.id))
            here = self._tx.scalar(
                select(ScopeAlias.scope_id).where(ScopeAlias.alias.in_(aliases.all())).limit(1)
            )
            if here is None:
                name = tree.ScopeName(ScopeType(scope.type), scope.key, scope.owner)
                here = tree.ensure(self._tx, name).id if tree.find(self._tx, name) else None
            self._added["scopes"] += here is None
            ids[scope.id] = here or tree.graft(self._tx, scope, ids.get(scope.parent_id or 0)).id

    def _translated(self, table: Table, row: Row) -> Row:
        for column, parent in _REFERENCES.items():
            if isinstance(row.get(column), int):
                row[column] = self._ids[parent].get(row[column])
        if table.name == "memories":
            row["examined"] = SleepProgress.NOT
        elif table.name == "provider_calls":
            # It was spent under other caps.
            is_open = row["outcome"] == Outcome.IN_FLIGHT
            row |= {"counters": [], "outcome": Outcome.UNKNOWN if is_open else row["outcome"]}
        return row

    def _merge(self, table: Table, rows: list[Row]) -> None:
        if table.name == "sessions":
            self._require_whole_chains(self._ids_here(table, rows))
        elif table.name == "counters":
            rows = [row for row in rows if row["name"].startswith(("batch:", "tokens:"))]
        elif table.name == "jobs":
            rows = [row for row in rows if row["kind"] not in (Consolidate.kind, Sleep.kind)]
        elif table.name == "checkpoints":
            # Their sources may have other ids here, and a purge could not follow them.
            rows = [row for row in rows if "sourceCheckpointIds" not in (row["details"] or {})]
        here = self._ids_here(table, rows)
        self._ids[table.name] |= here
        self._known[table.name].update(here.values())
        fresh: list[Row] = []
        shared: list[Row] = []
        for row in rows:
            is_shared = row.get("id") in here or self._parent_was_here(table, row)
            (shared if is_shared else fresh).append(row)
        if fresh:
            self._insert(table, fresh)
        if reconcile := self._reconcile.get(table.name):
            reconcile(shared)

    def _require_whole_chains(self, shared: Iterable[int]) -> None:
        """Turns that join a chain here are sealed afresh, which would hide their damage."""
        for session in (self._source.get_one(Session, each) for each in shared):
            if fault := integrity.first_fault(self._source, session):
                message = (
                    f"In the export, event {fault.seq} of {session.external_id} {fault.problem}."
                )
                raise InvalidRequest(
                    f"{message} Repair it where it came from.", code="invalid_export"
                )

    def _ids_here(self, table: Table, rows: Sequence[Row]) -> dict[int, int]:
        if not (names := _IDENTITY.get(table.name)):
            return {}
        exported = {tuple(row[name] for name in names): row["id"] for row in rows}
        columns = [table.c[name] for name in names]
        found = select(table.c.id, *columns).where(tuple_(*columns).in_(list(exported)))
        if table.name == "sessions":
            # Sessions are locked before any scope's index.
            found = found.order_by(table.c.id).with_for_update(key_share=True)
        return {exported[tuple(identity)]: id_ for id_, *identity in self._tx.execute(found)}

    def _parent_was_here(self, table: Table, row: Row) -> bool:
        parent = _FOLLOWS.get(table.name)
        return any(
            row.get(column) in self._known[referred]
            for column, referred in _REFERENCES.items()
            if referred == parent
        )

    def _insert(self, table: Table, rows: list[Row]) -> None:
        connection = self._tx.connection()
        if table.autoincrement_column is None:
            insert = upsert(table, self._tx.on_sqlite).on_conflict_do_nothing()
            self._added[table.name] += len(
                connection.execute(insert.returning(*table.primary_key), rows).all()
            )
            return
        exported_ids = [row.pop("id") for row in rows]
        new_ids = sorted(connection.scalars(table.insert().returning(table.c.id), rows))
        if table.name in _REFERENCES.values():
            self._ids[table.name].update(zip(exported_ids, new_ids, strict=True))
        self._added[table.name] += len(rows)
        index_rows(self._tx, table.name, [{"id": new_id} for new_id in new_ids])

    def _append_missing_turns(self, rows: list[Row]) -> None:
        """Both stores hold the session, so its other turns join the chain that is here."""
        for (session_id, author, branch), run in itertools.groupby(
            rows, lambda row: (row["session_id"], row["author"], row["branch"])
        ):
            session = sessions.lock(self._tx, session_id)
            events = [
                NewEvent(
                    EventRole(row["role"]),
                    *(row[name] for name in ("content", "external_id", "created_at", "details")),
                )
                for row in run
                if row["salt"]
            ]
            unseen = sessions.unseen(self._tx, session, events)
            if missing := without_repeats(self._tx, session, unseen, parents=[]):
                sessions.append(self._tx, session, missing, author=author, branch=branch)
                session.flush_seq = session.last_seq
                scheduling.schedule_next_window(self._tx, session)
                self._added["events"] += len(missing)

    def _propose_differences(self, rows: list[Row]) -> None:
        """Both stores hold the key. A text that this one never had waits for a reviewer."""
        for row in rows:
            memories.lock_scope(self._tx, row["scope_id"])
            current = self._tx.get_one(Memory, self._ids["memories"][row["id"]])
            once_held = exists().where(
                MemoryVersion.memory_id == current.id, MemoryVersion.content == row["content"]
            )
            is_purged = self._tx.get(Tombstone, row["uuid"]) is not None
            if row["status"] == ACTIVE and not (is_purged or self._tx.scalar(select(once_held))):
                wording = memories.wording_of(Memory(**row))
                known = proposals.earlier_change(self._tx, current, wording)
                self._added["proposals"] += known is None
                why = "An imported store words this memory differently."
                proposals.propose_change(self._tx, current, wording, row["author"], why)
