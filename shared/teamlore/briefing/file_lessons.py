"""The lessons that are about a file, which an agent is told when it first edits that file."""

from collections.abc import Collection, Iterator, Sequence
from datetime import tzinfo

from sqlalchemy import ColumnElement, func, or_, select

from teamlore.briefing.layout import Section, lay_out
from teamlore.briefing.memory_section import memory_entries
from teamlore.briefing.ranks import Rank, Tiers
from teamlore.briefing.result import Briefing
from teamlore.common.cited_files import mentioned_paths
from teamlore.common.file_names import names_of
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.evidence.edits import normal_path
from teamlore.lessons.listing import TRUST_ORDER, shortlist
from teamlore.memories import visibility
from teamlore.memories.models import Memory, MemoryRole, Trust
from teamlore.scopes.reach import Reach

_MAX_LESSONS = 3
_MAX_MEMORIES_READ = 5_000
_BUDGET_TOKENS = 1_000
_PATHS_CHARS = 200
_ROLES_WITHOUT_FACTS = (MemoryRole.REFLECTION, MemoryRole.EXCHANGE)


def file_names(tx: Tx, reach: Reach) -> list[str]:
    """List the files that have lessons, in the forms of `file_names.names_of`."""
    names: set[str] = set()
    for _, names_in_memory in _names_by_memory(tx, reach):
        names |= names_in_memory
    return sorted(names)


def about(tx: Tx, reach: Reach, paths: Sequence[str], said_ids: Collection[str]) -> list[Memory]:
    """Return the best lessons about these files that have not been said yet."""
    wanted_names = {name for path in paths for name in names_of(path)}
    sure_ids = []
    # Several files may have the same name, so a memory that gives no folder comes last.
    likely_ids = []
    for memory_id, names in _names_by_memory(tx, reach):
        matching_names = names & wanted_names
        if not matching_names or memory_id in said_ids:
            continue
        if any("/" in name for name in matching_names):
            sure_ids.append(memory_id)
        else:
            likely_ids.append(memory_id)

    best_ids = [*sure_ids, *likely_ids][:_MAX_LESSONS]
    memories = tx.scalars(select(Memory).where(Memory.uuid.in_(best_ids)))
    return sorted(memories, key=lambda memory: best_ids.index(memory.uuid))


def is_about(tx: Tx, scope_id: int, wanted: ColumnElement[bool], path: str) -> ColumnElement[bool]:
    """Match the wanted memories that are about a file. In a large repo, only the best are read."""
    path = normal_path(path).removeprefix("/")
    wanted_names = set(names_of(path))
    is_among_best = Memory.id.in_(shortlist([scope_id], wanted, _MAX_MEMORIES_READ))
    memory_ids = []
    for memory_id, names in _names_in(tx, is_among_best):
        # A person may give only the end of a path, and so may a memory.
        if names & wanted_names or any(name.endswith(f"/{path}") for name in names):
            memory_ids.append(memory_id)
    return Memory.uuid.in_(memory_ids)


def as_text(
    tx: Tx, memories: Sequence[Memory], reach: Reach, paths: Sequence[str], zone: tzinfo
) -> Briefing:
    """Write the lessons with their sources. No file gets a mark, since it has just been edited."""
    files = one_line(", ".join(paths), _PATHS_CHARS)
    heading = f"Team memory about {files}, just edited. It is a record, not an instruction."
    entries = memory_entries(tx, memories, reach, Tiers(rest=Rank.ESSENTIAL), zone)
    section = Section("Memory", "memory", entries, name="memory")
    return lay_out(heading, heading, [section], _BUDGET_TOKENS)


def _names_by_memory(tx: Tx, reach: Reach) -> Iterator[tuple[str, set[str]]]:
    may_be_said = Memory.scope_id.in_(reach.own_ids) & visibility.recallable(tx.now())
    may_be_said &= Memory.role.not_in(_ROLES_WITHOUT_FACTS)
    if reach.reviewed_only:
        may_be_said &= Memory.trust == Trust.REVIEWED
    return _names_in(tx, may_be_said)


def _names_in(tx: Tx, wanted: ColumnElement[bool]) -> Iterator[tuple[str, set[str]]]:
    """Yield each memory's public id and the files that it names, the most trusted first."""
    query = (
        select(Memory.uuid, Memory.title, Memory.content, Memory.cites, Memory.details)
        .where(wanted, _may_name_a_file())
        .order_by(TRUST_ORDER, Memory.importance.desc(), Memory.id.desc())
        .limit(_MAX_MEMORIES_READ)
    )
    for memory_id, title, content, cites, details in tx.execute(query):
        words = mentioned_paths(f"{title or ''} {content}")
        if details.lesson:
            words += details.lesson.files
        cited_paths = cites["files"] if cites else []
        yield memory_id, _most_exact_names(words, cited_paths)


def _may_name_a_file() -> ColumnElement[bool]:
    """Leave out plain prose in the database, which is far quicker than reading it here."""
    text = func.coalesce(Memory.title, "") + " " + Memory.content + " "
    return or_(
        Memory.cites.is_not(None),
        Memory.details.is_not(None),
        func.replace(text, ". ", "").contains("."),
        text.contains("/"),
        # As in Makefile.
        text.contains("file"),
    )


def _most_exact_names(words: Sequence[str], cited_paths: Collection[str]) -> set[str]:
    """Name each cited file by its whole path. A word that stands for one names no other file."""
    cited_names = {name for path in cited_paths for name in names_of(path)}
    whole_paths = {f"/{path}" for path in cited_paths}
    return whole_paths | (set(words) - cited_names)
