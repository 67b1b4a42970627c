"""What each reader and writer of the five systems does with each kind of memory.

The two tables are the specification. Every memory here has a subject that no other has, so that
a reply shows a memory exactly if it holds that memory's subject.
"""

import json
import shutil
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest
from sqlalchemy import update

from teamlore import TeamloreError
from teamlore.memories import store
from teamlore.memories.details import NO_DETAILS, MemoryDetails
from teamlore.memories.models import Memory, MemoryRole, Trust
from teamlore.scopes import tree
from teamlore.scopes.models import ScopeType
from tests.support.harness import AGENT, REPO, Harness

# A reader that recalls shows what is recallable. One that takes a key or an id reaches anything,
# and an inventory also shows what has expired. MemForge's warm tier, and the graph that sleep
# builds from it, hold no mirrors.
READERS = """
                          plain    expired  mirror   task     reviewed inactive
search                    yes      -        yes      -        yes      -
list_memories             yes      -        yes      -        yes      -
list_every_status         yes      yes      yes      -        yes      yes
get_memory                yes      yes      yes      yes      yes      yes
get_provenance            yes      yes      yes      yes      yes      yes
get_briefing              yes      -        yes      -        yes      -
get_reminders             yes      -        yes      -        yes      -
bootstrap_context         yes      -        yes      -        yes      -
sync_resume_context       yes      -        yes      -        yes      -
expand_memory_cluster     yes      -        yes      -        yes      -
reconcile_preview         yes      -        yes      -        yes      -
cx_recall                 yes      -        yes      -        yes      -
cx_search                 yes      -        yes      -        yes      -
cx_browse                 yes      yes      yes      -        yes      -
cx_get                    yes      yes      yes      yes      yes      yes
memforge_query            yes      -        yes      -        yes      -
memforge_resume           yes      -        -        -        yes      -
memforge_timeline         yes      -        yes      -        yes      -
memforge_active_recall    yes      -        yes      -        yes      -
memforge_entities         yes      -        -        -        yes      -
get_graph                 yes      -        -        -        yes      -
"""

# The caller is an agent, which may not review. A writer that names a memory by its key or id
# reaches any, and one that looks for its own targets sees only what is recallable.
#   changes: the memory gets a new version      proposes: a proposal targets it
#   refuses: 409, and nothing is written        -: it is left alone
WRITERS = """
                          plain    expired  mirror   task     reviewed inactive
remember                  changes  changes  refuses  changes  proposes changes
remember_the_same         -        changes  refuses  -        -        changes
correct_memory            changes  changes  refuses  changes  proposes changes
promote_memory            changes  changes  refuses  changes  proposes changes
deactivate_memory         changes  changes  refuses  changes  proposes -
flag_memory               proposes proposes refuses  proposes proposes proposes
cx_update                 changes  changes  refuses  changes  proposes refuses
cx_forget                 changes  changes  -        changes  proposes -
cx_supersede              changes  changes  refuses  changes  proposes -
audit_duplicates          proposes -        -        -        proposes -
reconcile_propose         proposes -        -        -        proposes -
reconcile_apply           changes  -        -        -        proposes -
distill                   proposes -        -        -        proposes -
sleep                     changes  -        -        -        proposes -
memforge_clear            changes  -        -        -        -        -
"""

SUBJECTS = {
    "plain": "Albatross",
    "expired": "Barracuda",
    "mirror": "Chinchilla",
    "task": "Dromedary",
    "reviewed": "Flamingo",
    "inactive": "Gazelle",
}
ROLES = {"mirror": MemoryRole.MIRROR, "task": MemoryRole.TASK}
EXPIRED = MemoryDetails(expires_at=datetime(2020, 1, 1, tzinfo=UTC))
CX_SCOPE = "global/project:acme/repo:api"


def parse(table):
    """Return the table as {row name: {kind: cell}}."""
    header, *lines = table.strip().splitlines()
    rows = {}
    for line in lines:
        name, *cells = line.split()
        rows[name] = dict(zip(header.split(), cells, strict=True))
    return rows


@dataclass
class Planted:
    kind: str
    uuid: str = ""

    @property
    def subject(self):
        return SUBJECTS[self.kind]

    @property
    def key(self):
        return self.subject.lower()

    @property
    def text(self):
        return f"We decided the {self.subject}DB port is 5001."

    @property
    def new_text(self):
        return f"We decided the {self.subject}DB port is 6002."


def plant(lore, kind):
    planted = Planted(kind)
    details = EXPIRED if kind == "expired" else NO_DETAILS
    with lore.database.write() as tx:
        scope = tree.ensure(tx, tree.ScopeName(ScopeType.REPO, REPO))
        memory = store.write(
            tx,
            scope.id,
            store.Wording(planted.key, planted.text, details=details),
            trust=Trust.REVIEWED if kind == "reviewed" else Trust.ASSERTED,
            author="someone",
            role=ROLES.get(kind, MemoryRole.FACT),
        )
        if kind == "inactive":
            store.deactivate(tx, memory, author="someone")
        planted.uuid = memory.uuid
    return planted


def read(lore, reader, memory):
    """Ask a reader for the memory, as directly as that reader allows."""
    query = f"{memory.subject}DB"
    requests = {
        "search": ("search", {"query": query}),
        "list_memories": ("list_memories", {}),
        "list_every_status": ("list_memories", {"status": "all"}),
        "get_memory": ("get_memory", {"key": memory.key}),
        "get_provenance": ("get_provenance", {"key": memory.key}),
        "get_briefing": ("get_briefing", {"query": "port"}),
        "get_reminders": ("get_reminders", {"query": f"{query} port 5001"}),
        "bootstrap_context": ("bootstrap_context", {"query": "port"}),
        "sync_resume_context": ("sync_resume_context", {"query": "port"}),
        "expand_memory_cluster": ("expand_memory_cluster", {"clusterId": "note"}),
        "reconcile_preview": ("reconcile_memory", {"correction": "Wrong.", "query": query}),
        "cx_recall": ("cx_recall", {"scope": CX_SCOPE}),
        "cx_search": ("cx_search", {"scope": CX_SCOPE, "query": "port"}),
        "cx_browse": ("cx_browse", {"scope": CX_SCOPE}),
        "cx_get": ("cx_get", {"ids": [memory.uuid]}),
        "memforge_query": ("memforge_query", {"agent_id": REPO, "q": "port"}),
        "memforge_resume": ("memforge_resume", {"agent_id": REPO, "limit": 10}),
        "memforge_timeline": ("memforge_timeline", {"agent_id": REPO}),
        "memforge_active_recall": ("memforge_active_recall", {"agent_id": REPO, "context": query}),
        "memforge_entities": ("memforge_entities", {"agent_id": REPO}),
        "get_graph": ("get_graph", {}),
    }
    operation, arguments = requests[reader]
    return lore.call(operation, by=AGENT, **arguments)


def write(lore, writer, memory):
    """Have a writer change the memory, as directly as that writer allows."""
    reworded = {"key": memory.key, "content": memory.new_text}
    correction = {"correction": memory.new_text, "query": f"{memory.subject}DB"}
    successor = {"title": "Port", "body": memory.new_text, "kind": "fact", "scope": CX_SCOPE}
    requests = {
        "remember": ("remember", reworded),
        "remember_the_same": ("remember", {"key": memory.key, "content": memory.text}),
        "correct_memory": ("correct_memory", reworded),
        "promote_memory": ("promote_memory", reworded),
        "deactivate_memory": ("deactivate_memory", {"key": memory.key}),
        "flag_memory": ("flag_memory", {"key": memory.key, "reason": "Is it so?"}),
        "cx_update": ("cx_update", {"id": memory.uuid, "body": memory.new_text}),
        "cx_forget": ("cx_forget", {"ids": [memory.uuid]}),
        "cx_supersede": ("cx_store", successor | {"supersedes": memory.uuid}),
        "reconcile_propose": ("reconcile_memory", correction | {"createUpdateCandidates": True}),
        "reconcile_apply": ("reconcile_memory", correction | {"mode": "apply_safe"}),
        "memforge_clear": ("memforge_clear", {"agent_id": REPO}),
    }
    if writer == "audit_duplicates":
        lore.reviewed(f"copy-of-{memory.key}", memory.text)
        lore.call("audit_memory_duplicates", by=AGENT, createUpdateCandidates=True)
    elif writer == "distill":
        lore.distill(memory.new_text, session=memory.key)
    elif writer == "sleep":
        lore.call("remember", by=AGENT, content=memory.new_text, key=f"new-{memory.key}")
        lore.waited("sleep")
    else:
        operation, arguments = requests[writer]
        lore.call(operation, by=AGENT, **arguments)


def effect_of(lore, writer, memory, version_before):
    try:
        write(lore, writer, memory)
        effect = "-"
    except TeamloreError as error:
        effect = "refuses" if error.status == 409 else error.code
    if lore.call("get_memory", key=memory.key)["version"] != version_before:
        return "changes"
    proposals = lore.call("list_memory_update_candidates", status="pending")
    if memory.key in [proposal["targetMemoryKey"] for proposal in proposals]:
        return "proposes"
    return effect


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def library(request, tmp_path_factory):
    """A store with one memory of each kind, which sleep has put into the graph."""
    home = tmp_path_factory.mktemp("library")
    if request.param == "sqlite":
        shutil.copy(request.getfixturevalue("migrated_sqlite"), home / "teamlore.db")
        url = f"sqlite:///{home}/teamlore.db"
    else:
        template = request.getfixturevalue("migrated_postgres")
        url = request.getfixturevalue("postgres").new_database(like=template)
    with closing(Harness(home=home, database_url=url)) as lore:
        memories = [plant(lore, kind) for kind in SUBJECTS]
        # The expired one must still be current while sleep reads it.
        expired = update(Memory).filter_by(key=Planted("expired").key)
        lore.execute(expired.values(expires_at=None))
        lore.waited("sleep")
        lore.execute(expired.values(expires_at=EXPIRED.expires_at))
        yield lore, memories


@pytest.mark.parametrize("reader", parse(READERS))
def test_reader_shows_what_the_table_says(library, reader):
    lore, memories = library
    shown = {}
    for memory in memories:
        reply = json.dumps(read(lore, reader, memory))
        shown[memory.kind] = "yes" if f"{memory.subject}DB" in reply else "-"
    assert shown == parse(READERS)[reader]


@pytest.mark.parametrize("writer", parse(WRITERS))
def test_writer_does_what_the_table_says(lore, writer):
    effects = {}
    for kind in SUBJECTS:
        memory = plant(lore, kind)
        version = lore.call("get_memory", key=memory.key)["version"]
        effects[kind] = effect_of(lore, writer, memory, version)
    assert effects == parse(WRITERS)[writer]


def test_duplicate_audit_keeps_the_merges_that_spare_the_mirror(lore):
    mirror = plant(lore, "mirror")
    lore.call("remember", key="copy", content=mirror.text, importance=9)
    lore.reviewed("upheld", mirror.text)

    pairs = lore.call("audit_memory_duplicates", createUpdateCandidates=True)["duplicatePairs"]

    is_filed = {
        (pair["duplicate"]["key"], pair["survivor"]["key"]): pair["updateCandidate"] is not None
        for pair in pairs
    }
    assert is_filed == {
        ("copy", mirror.key): True,
        ("copy", "upheld"): True,
        (mirror.key, "upheld"): False,
    }


def test_correction_names_the_mirror_and_changes_the_memory_beside_it(lore):
    mirror = plant(lore, "mirror")
    lore.call("remember", key="copy", content=mirror.text)

    result = lore.call("reconcile_memory", correction=mirror.new_text, createUpdateCandidates=True)

    assert [clash["key"] for clash in result["conflicts"]] == [mirror.key, "copy"]
    assert [update["targetMemoryKey"] for update in result["updateCandidates"]] == ["copy"]
    assert [warning["code"] for warning in result["warnings"]] == ["read_only_mirror"]


def test_closeout_offers_no_update_of_a_mirror(lore):
    lore.distill(plant(lore, "mirror").new_text)
    closeout = {"sessionId": "s1", "trigger": "manual_closeout"}
    for save in (False, True):
        result = lore.call("suggest_memory_promotions", **closeout, createUpdateCandidates=save)
        assert result["updateCandidates"] == []
        assert result["skipped"][0]["reason"] == "candidate_supersedes_requires_update"


def test_capsules_are_listed_for_a_caller_who_names_their_category(lore):
    lore.call("set_task", objective="Ship it.", capsule="details", capsuleText="All of them.")
    assert lore.call("list_memories") == []
    (capsule,) = lore.call("list_memories", category="capsule")
    assert capsule["content"] == "All of them."
