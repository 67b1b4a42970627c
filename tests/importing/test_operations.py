"""What the gateway does with the memories of other systems."""

from tests.importing.samples import MEMFORGE_LINES
from tests.support.harness import REPO


def bring(lore, *memories, **arguments):
    return lore.call("import_memories", memories=list(memories), **arguments)


def memory(key, content, **fields):
    return {"id": key, "key": key, "content": content} | fields


def test_second_import_undoes_no_edit_deactivation_or_purge(lore):
    memories = [memory(key, f"The {key} fact.") for key in ("edited", "retired", "purged")]
    assert bring(lore, *memories)["added"] == 3
    lore.call("correct_memory", key="edited", content="Corrected.")
    lore.call("deactivate_memory", key="retired")
    lore.call("purge_memory", key="purged")

    assert bring(lore, *memories) == {"added": 0, "duplicates": 3, "different": []}
    assert [stored["content"] for stored in lore.call("list_memories")] == ["Corrected."]
    assert bring(lore, *memories, scopeKey="another")["added"] == 3


def test_memory_that_differs_from_the_stored_one_is_named_and_left_out(lore):
    lore.reviewed("taken", "Ours.")
    bring(lore, memory("reworded", "First."), memory("retired", "Still true."))

    result = bring(
        lore,
        memory("taken", "Theirs."),
        memory("new", "New."),
        memory("reworded", "Second."),
        memory("retired", "Still true.", active=False),
    )
    assert result == {"added": 1, "duplicates": 0, "different": [0, 2, 3]}
    assert lore.call("get_memory", key="taken")["content"] == "Ours."
    assert lore.call("get_memory", key="reworded")["content"] == "First."


def test_text_without_a_key_is_a_duplicate_only_under_the_same_title(lore):
    lore.call("remember", title="Staging", content="It resets at night.")
    memories = [
        {"id": title, "title": title, "content": "It resets at night."}
        for title in ("Staging", "Preview")
    ]
    assert bring(lore, *memories) == {"added": 1, "duplicates": 1, "different": []}


def test_import_by_a_reviewer_is_unreviewed_and_never_in_the_future(lore):
    bring(lore, memory("k", "A fact.", updatedAt="2999-01-01T00:00:00Z"))
    stored = lore.call("get_memory", key="k")
    assert stored["trust"] == "asserted"
    assert stored["createdAt"] == stored["updatedAt"] < "2999"


def test_erased_string_does_not_come_back(lore):
    lore.call("purge_text", leakedText="swordfish-4711", dryRun=False)
    bring(lore, {"id": "1", "content": "Say swordfish-4711 at the door."})
    line = {"type": "memory", "content": "A door.", "metadata": {"say": "swordfish-4711"}}
    lore.call("memforge_import", agent_id=REPO, lines=[line])

    assert len(lore.call("list_memories")) == 2
    assert "swordfish" not in str(lore.dump())


def test_dry_runs_count_and_store_nothing(lore):
    before = lore.dump()
    turns = [{"id": "1", "role": "user", "content": "Long enough to be due. " * 600}]

    assert bring(lore, memory("k", "A fact."), dryRun=True)["added"] == 1
    assert lore.call("append_events", sessionId="s", events=turns, dryRun=True)["added"] == 1
    preview = lore.call("memforge_import", agent_id="bot", lines=MEMFORGE_LINES, dry_run=True)
    assert preview["imported"] == 5
    assert lore.dump() == before


def test_memforge_lines_keep_their_roles_figures_and_namespaces(lore):
    in_kiwi = {"type": "memory", "content": "Kiwis are green.", "namespace": "kiwi"}
    lore.call("memforge_import", agent_id="bot", lines=[*MEMFORGE_LINES, in_kiwi])

    (procedure,) = lore.call("memforge_procedures", agent_id="bot")
    assert (procedure["action"], procedure["confidence"]) == ("retry it once", 0.7)
    reflections = lore.call("memforge_reflections", agent_id="bot")
    assert [(row["content"], row["reflection_level"]) for row in reflections] == [
        ("Newer.", 2),
        ("Older.", 1),
    ]
    (warm,) = lore.call("memforge_resume", agent_id="bot", namespace="default")["top_memories"]
    assert (warm["content"], warm["importance"]) == (MEMFORGE_LINES[0]["content"], 0.8)
    assert lore.call("memforge_query", agent_id="bot", q="kiwis") == []
    assert len(lore.call("memforge_query", agent_id="bot", q="kiwis", namespace="kiwi")) == 1


def test_memforge_procedure_that_was_retired_since_is_named(lore):
    procedure = {"type": "procedure", "condition": "When slow", "action": "restart"}
    lore.call("memforge_import", agent_id="bot", lines=[procedure])
    lines = [{"type": "reflection", "content": "New."}, procedure | {"active": False}]

    result = lore.call("memforge_import", agent_id="bot", lines=lines)
    assert (result["imported"], result["duplicates"], result["errors"]) == (1, 0, 0)
    assert [problem["index"] for problem in result["problems"]] == [1]


def test_import_under_a_repos_new_name_undoes_no_purge(lore):
    memories = [memory(key, f"The {key} fact.") for key in ("kept", "purged")]
    bring(lore, *memories)
    lore.call("purge_memory", key="purged")
    lore.call("migrate_scope", fromScopeKey=REPO, toScopeKey="new", forward=True, dryRun=False)

    assert bring(lore, *memories, scopeKey="new") == {"added": 0, "duplicates": 2, "different": []}
