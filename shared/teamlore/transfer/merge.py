"""Add an export to a store that is in use. Only a retraction changes what the store holds.

Rows get new integer ids. Tokens, caps, workspaces and the audit log are the receiving team's, and
are left out. So are sleep's records and the graph, which the next cycle builds again.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlalchemy import Table, select, tuple_

from teamlore.blame import store as line_digests
from teamlore.db.database import Tx, upsert
from teamlore.erasure import tombstones
from teamlore.evidence import forgotten
from teamlore.jobs.payloads import Consolidate, Sleep
from teamlore.memories.models import SleepProgress
from teamlore.scopes import namespaces, tree
from teamlore.scopes.models import Scope, ScopeAlias, ScopeType
from teamlore.spend.models import Outcome
from teamlore.transfer import still_erased
from teamlore.transfer.export import pages
from teamlore.transfer.format import Row, exported_tables
from teamlore.transfer.indexing import index_rows
from teamlore.transfer.shared_rows import (
    append_missing_turns,
    propose_difference,
    require_whole_chain,
)
from teamlore.transfer.taken_back import TakingBack

# For tables with integer ids: the columns by which a row is known in both stores.
_IDENTITY_COLUMNS = {
    "sessions": ("scope_id", "external_id"),
    "line_edits": ("session_id", "external_id"),
    "checkpoints": ("uuid",),
    "memories": ("scope_id", "key"),
    "proposals": ("uuid",),
    "provider_calls": ("day", "created_at", "scope_id"),
}
# The columns that hold an integer id, and the table that each points to.
_REFERENCES = {
    "scope_id": "scopes",
    "session_id": "sessions",
    "checkpoint_id": "checkpoints",
    "memory_id": "memories",
    "proposal_id": "proposals",
}
# Rows that make sense only beside the rest of their parent's history, and the column that names
# that parent. They are not copied if this store has the parent already.
_PARENT_COLUMNS = {
    "events": "session_id",
    "branch_tips": "session_id",
    "file_edits": "session_id",
    "hot_rows": "session_id",
    "open_risks": "session_id",
    "checkpoints": "session_id",
    "paragraphs": "session_id",
    "fixes": "session_id",
    "jobs": "session_id",
    "memory_versions": "memory_id",
}
_NOT_MERGED = frozenset(
    "tokens audit_log limits scopes workspaces tombstones "
    "cycles cycle_changes entities mentions relations retrievals".split()
)


class Merge:
    """One merge of a staged export, `source`, into the store that `tx` writes to."""

    def __init__(self, source: Tx, tx: Tx) -> None:
        self._source = source
        self._tx = tx
        self._added: Counter[str] = Counter()
        # By table: the id in this store of each exported id.
        self._local_ids: defaultdict[str, dict[int, int]] = defaultdict(dict)
        # By table: the ids in this store of the rows that both stores had before the merge.
        self._shared_ids: defaultdict[str, set[int]] = defaultdict(set)
        self.taking_back = TakingBack(source, tx, self._local_ids["scopes"])

    def run(self) -> Counter[str]:
        """Merge every table, and count the added rows by table."""
        forgotten_before = forgotten.list_sessions(self._tx)
        self._merge_scopes()
        # Before the rows, since a purged memory's key may have gone to a new one.
        self.taking_back.run()
        for table in exported_tables():
            if table.name in _NOT_MERGED:
                continue
            for page in pages(self._source, table):
                wanted = [row for row in page if _is_wanted(table, row)]
                if table.name == "checkpoints":
                    wanted = [row for row in wanted if not tombstones.has(self._tx, row["uuid"])]
                rows = [self._translate_row(table, row) for row in wanted]
                self._merge_rows(table, rows)
        shared_ids = self._shared_ids["sessions"]
        new_ids = set(self._local_ids["sessions"].values()) - shared_ids
        erased = still_erased.purge_again(self._tx, forgotten_before, new_ids, shared_ids)
        self._added.subtract(erased)
        for session_id in shared_ids:
            # The export may have the digests of turns that were erased here.
            self._added["line_edits"] -= line_digests.drop_orphans(self._tx, session_id)
        return self._added

    def _merge_scopes(self) -> None:
        local_ids = self._local_ids["scopes"]
        # A parent has a lower id than its children, so it comes first.
        for scope in self._source.scalars(select(Scope).order_by(Scope.id)).all():
            local_id = self._find_local_scope(scope)
            if local_id is None:
                parent_id = local_ids.get(scope.parent_id) if scope.parent_id else None
                local_id = tree.graft(self._tx, scope, parent_id).id
                self._added["scopes"] += 1
            local_ids[scope.id] = local_id

    def _find_local_scope(self, exported: Scope) -> int | None:
        """Find this store's scope that has one of an exported scope's aliases, or its name."""
        aliases = self._source.scalars(select(ScopeAlias.alias).filter_by(scope_id=exported.id))
        by_alias = select(ScopeAlias.scope_id).where(ScopeAlias.alias.in_(aliases.all()))
        local_id = self._tx.scalar(by_alias.limit(1))
        if local_id is not None:
            return local_id
        local_key = self._key_in_this_store(exported)
        name = tree.ScopeName(ScopeType(exported.type), local_key, exported.owner)
        if local_key != exported.key:
            return tree.ensure(self._tx, name).id
        if tree.find(self._tx, name):
            # If the scope was created by its path alone, `ensure` now gives it this name.
            return tree.ensure(self._tx, name).id
        return None

    def _key_in_this_store(self, exported: Scope) -> str:
        """A private scope or a namespace has its repo's key, which may be another one here."""
        is_namespace = exported.type == ScopeType.REPO and namespaces.is_namespace(exported.key)
        if not is_namespace and not exported.is_private:
            return exported.key
        repo_key, namespace = namespaces.split(exported.key)
        repo = tree.repo_of(self._source, exported)
        if repo is None or repo.is_unclaimed:
            return namespaces.key_of(tree.current_key(self._tx, repo_key), namespace)
        # It stayed behind when its repo was renamed there.
        if repo.key != repo_key:
            return exported.key
        local_repo_id = self._find_local_scope(repo)
        if local_repo_id is None:
            return exported.key
        return namespaces.key_of(self._tx.get_one(Scope, local_repo_id).key, namespace)

    def _translate_row(self, table: Table, row: Row) -> Row:
        """Point an exported row's references at this store's ids. `_insert` replaces its own id."""
        for column, parent_table in _REFERENCES.items():
            if isinstance(row.get(column), int):
                row[column] = self._local_ids[parent_table].get(row[column])
        if table.name == "memories":
            # The next sleep cycle must read it, to add it to this store's graph.
            row["examined"] = SleepProgress.NOT
        elif table.name == "provider_calls":
            # The call was charged to the other team's caps, so it counts against none here.
            row["counters"] = []
            if row["outcome"] == Outcome.IN_FLIGHT:
                row["outcome"] = Outcome.UNKNOWN
        return row

    def _merge_rows(self, table: Table, rows: list[Row]) -> None:
        matches = self._match_rows(table, rows)
        self._local_ids[table.name].update(matches)
        self._shared_ids[table.name].update(matches.values())

        new_rows = []
        shared_rows = []
        for row in rows:
            if row.get("id") in matches or self._has_shared_parent(table, row):
                shared_rows.append(row)
            else:
                new_rows.append(row)
        if new_rows:
            self._insert(table, new_rows)

        if table.name == "sessions":
            for exported_id in matches:
                require_whole_chain(self._source, exported_id)
        elif table.name == "events":
            self._added["events"] += append_missing_turns(self._tx, shared_rows)
        elif table.name == "memories":
            for row in shared_rows:
                if propose_difference(self._tx, matches[row["id"]], row):
                    self._added["proposals"] += 1

    def _match_rows(self, table: Table, rows: Sequence[Row]) -> dict[int, int]:
        """Map the exported id of each row that this store has too, to its id here."""
        if table.name not in _IDENTITY_COLUMNS:
            return {}
        names = _IDENTITY_COLUMNS[table.name]
        exported_ids = {}
        for row in rows:
            identity = tuple(row[name] for name in names)
            exported_ids[identity] = row["id"]

        columns = [table.c[name] for name in names]
        statement = select(table.c.id, *columns).where(tuple_(*columns).in_(list(exported_ids)))
        if table.name == "sessions":
            # Lock the sessions now: the lock order is sessions first, and then a scope's index.
            statement = statement.order_by(table.c.id).with_for_update(key_share=True)
        matches = {}
        for local_id, *values in self._tx.execute(statement):
            exported_id = exported_ids[tuple(values)]
            matches[exported_id] = local_id
        return matches

    def _has_shared_parent(self, table: Table, row: Row) -> bool:
        column = _PARENT_COLUMNS.get(table.name)
        if column is None:
            return False
        parent_table = _REFERENCES[column]
        return row[column] in self._shared_ids[parent_table]

    def _insert(self, table: Table, rows: list[Row]) -> None:
        connection = self._tx.connection()
        if table.autoincrement_column is None:
            insert = upsert(table, self._tx.on_sqlite).on_conflict_do_nothing()
            inserted = connection.execute(insert.returning(*table.primary_key), rows).all()
            self._added[table.name] += len(inserted)
            return
        exported_ids = [row.pop("id") for row in rows]
        returned_ids = connection.scalars(table.insert().returning(table.c.id), rows)
        # Ids rise in the order of insertion, so sorting lines them up with `rows`.
        new_ids = sorted(returned_ids)
        if table.name in _REFERENCES.values():
            self._local_ids[table.name].update(zip(exported_ids, new_ids, strict=True))
        self._added[table.name] += len(rows)
        index_rows(self._tx, table.name, new_ids)


def _is_wanted(table: Table, row: Row) -> bool:
    """Say whether a row means anything outside the store that it comes from."""
    if table.name == "counters":
        # Keep the counters of batches and jobs. The rest count against the other team's caps.
        return str(row["name"]).startswith(("batch:", "tokens:"))
    if table.name == "jobs":
        # This store schedules its own upkeep.
        return row["kind"] not in (Consolidate.kind, Sleep.kind)
    if table.name == "checkpoints":
        # A consolidation's sources may have other ids here, and a purge could not follow them.
        return "sourceCheckpointIds" not in (row["details"] or {})
    return True
