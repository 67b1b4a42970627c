import json

import pytest
from sqlalchemy import update

from teamlore.db.clock import db_now
from teamlore.evidence.models import Session
from teamlore_cli.capture.ingest.git.upload import GitUploader
from teamlore_cli.capture.ingest.run import IngestRun
from tests.support.harness import REPO

LESSON = "Don't cache sessions in Redis, which silently loses its entries when it restarts."


@pytest.fixture
def lore(open_lore, provider):
    lessons = [{"text": LESSON, "kind": "rejected", "sources": [1], "sure": True}]
    provider.script = lambda body: {"text": json.dumps({"lessons": lessons})}
    return open_lore(**{f"lesson_{name}": value for name, value in provider.settings.items()})


@pytest.fixture(autouse=True)
def revert(app):
    cache = app.commit("Cache sessions in Redis\n\nWe should always use it.", {"cache.py": ""})
    app.revert(
        cache, "Don't use Redis here, because it silently loses its\nentries when it restarts."
    )


def test_revert_becomes_a_lesson_that_the_batch_pays_for(app, lore, provider):
    batch_id = lore.call("create_batch", budgetUsd=5)["id"]
    app.ingest(batch_id=batch_id)
    # The judge waits until a batch's upload has gone quiet.
    lore.execute(update(Session).values(appended_at=db_now(-60)))
    lore.drain()

    (request,) = provider.requests
    shown = request["messages"][-1]["content"]
    assert "silently loses its entries when it restarts." in shown
    assert "always use it" not in shown
    assert [memory["content"] for memory in lore.call("list_memories")] == [LESSON]
    assert lore.call("get_batch", batchId=batch_id)["spentUsd"] == pytest.approx(provider.bill)


def test_dry_run_predicts_the_cost_of_judging_new_commits(app, lore, provider):
    def estimate():
        run = IngestRun(app, [], REPO, git=GitUploader(app, app.folder, REPO))
        run.survey()
        return run.estimate()

    before = estimate()
    assert app.stored() == []
    app.ingest()
    lore.drain()
    assert before["expectedUsd"] > 0
    assert 0 < provider.bill <= before["worstCaseUsd"]
    assert estimate()["worstCaseUsd"] == 0
