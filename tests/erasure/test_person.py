import pytest

from teamlore import Forbidden, NotFound
from teamlore.access.principal import EVERY_CAPABILITY, Principal
from tests.erasure import planting
from tests.erasure.planting import AUTHOR, TEAMMATE, WORD, holds, upload
from tests.support.harness import REPO


def leave_traces(lore):
    lore.call("create_token", name="author", capabilities=["read", "write"], scopes=["repo:*"])
    upload(lore)
    upload(lore, "codex:web", scopeKey="github.com/acme/web")
    upload(lore, "codex:private", scope="private", scopeKey=REPO)
    lore.call("remember", by=AUTHOR, scope="local", content=f"Mine is {WORD}.")
    lore.call("remember", by=AUTHOR, content=f"The ledger is {WORD}.")
    lore.call("remember", by=TEAMMATE, key="deploys", content="Deploys go out on Tuesdays.")
    lore.call("remember", by=AUTHOR, key="deploys", content=f"Deploys need {WORD}.")
    lore.reviewed("style", "Lines are short.")
    lore.call("remember", by=AUTHOR, key="style", content=f"Lines are {WORD}.")
    lore.call("record_event", by=TEAMMATE, summary="The gate was mended.")
    lore.call("record_event", by=AUTHOR, summary=f"{WORD} broke.", status="failure")
    lore.call("commit_context", by=AUTHOR, message=f"Before {WORD}.")
    lore.call("memforge_add", by=AUTHOR, agent_id=REPO, content=f"Keeper uses {WORD}.")
    lore.say("Always lock the gate.", session="joined", by=TEAMMATE)
    lore.say(f"Never oil the gate with {WORD}.", session="joined", by=AUTHOR)
    planting.work_on(lore)


def test_all_of_a_person_goes_and_what_others_wrote_stays(lore):
    leave_traces(lore)
    backup = planting.exported(lore, "author")
    before = lore.dump()

    preview = lore.call("purge_person", name="author")
    assert lore.dump() == before
    assert lore.call("purge_person", name="author", dryRun=False) == preview | {"dryRun": False}

    assert (preview["sessions"], preview["revokedTokens"]) == (2, 1)
    lore.drain()
    assert not holds(lore)
    assert lore.call("list_tokens")[0]["revokedAt"]
    assert lore.call("get_memory", key="deploys")["content"] == "Deploys go out on Tuesdays."
    assert lore.call("get_memory", key="style")["content"] == "Lines are short."
    assert lore.call("search", query="mended", types=["evidence"])
    (checkpoint,) = lore.call("list_checkpoints", sessionId="joined")
    assert "lock the gate" in checkpoint["summaryText"]
    assert lore.chains_verify()
    assert ("reviewer", "purge_person", "author") in planting.audited(lore)

    planting.load(lore, backup)
    assert not holds(lore)


def test_memory_that_the_team_reviewed_stays_flagged(lore):
    candidate = lore.candidate("Always sign release tags.", by=AUTHOR)
    lore.call("promote_memory_candidate", candidateId=candidate["id"], key="tags")
    purged = lore.call("purge_person", name="author", dryRun=False)
    assert purged["flaggedMemoryKeys"] == ["tags"]
    assert lore.call("get_memory", key="tags")["status"] == "active"


def test_it_needs_every_scope_and_a_known_name(lore):
    upload(lore)
    of_one_repo = Principal("operator", EVERY_CAPABILITY, frozenset({f"repo:{REPO}"}))
    for principal in (TEAMMATE, of_one_repo):
        with pytest.raises(Forbidden):
            lore.call("purge_person", by=principal, name="author", dryRun=False)
    with pytest.raises(NotFound, match="case matters"):
        lore.call("purge_person", name="Author")
