import pytest

from teamlore import InvalidRequest

CACHE = "Cache in Redis\n\nIt is always faster."
REVERTED = 'Reverted "Cache in Redis".\n\nIt lost entries.'


@pytest.fixture
def cache(app):
    app.commit("Start")
    return app.commit(CACHE, {"cache.py": "redis"})


@pytest.mark.parametrize("was_stored", [False, True])
@pytest.mark.parametrize("options", [[], ["--reference"]])
def test_revert_stands_alone_and_its_commit_is_not_found(app, lore, cache, was_stored, options):
    if was_stored:
        app.ingest()
    app.git("revert", "--no-edit", *options, cache)
    body = app.git("log", "-1", "--format=%b")
    app.commit(f'Revert "Cache in Redis" (#15)\n\n{body}\n\nIt lost entries.', None, "--amend")
    assert app.ingest().reverted == 1

    assert app.messages() == ["Start", REVERTED]
    assert app.stored()[1]["metadata"]["revert"] is True
    assert lore.call("search", query="always faster", types=["evidence"]) == []
    assert lore.chains_verify()
    assert app.ingest().commits == 0


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (
            "Back out the cache\n\nThis reverts commit {short}. It lost entries.",
            ['Reverted "Cache in Redis".\n\nBack out the cache\n\nIt lost entries.'],
        ),
        ('Revert "Cache in Redis": It lost entries.', [REVERTED]),
        ('Revert "Older"\n\nThis reverts commit 0123456789.', [CACHE, 'Reverted "Older".']),
        ("revert: the timeout", [CACHE, "revert: the timeout"]),
    ],
)
def test_reverts_as_people_word_them(app, cache, message, expected):
    app.commit(message.format(short=cache[:9]), {"cache.py": ""})
    app.ingest()
    assert app.messages()[1:] == expected
    assert app.stored()[-1]["metadata"]["revert"] is True


@pytest.mark.parametrize(
    "message",
    [
        "Trim the cache\n\nThis reverts commit {cache} in part.",
        'Add login (#7)\n\n* Revert "Try cookies"\n\nThis reverts commit 0123456789.',
    ],
)
def test_partial_revert_and_squash_are_plain_commits(app, cache, message):
    app.commit(message.format(cache=cache), {"cache.py": ""})
    app.ingest()
    assert app.messages() == ["Start", CACHE, message.format(cache=cache)]
    assert "revert" not in app.stored()[-1]["metadata"]


def test_reverted_revert_restores_the_commit_even_for_a_stale_clone(app, cache):
    revert = app.revert(cache, "It lost entries.")
    stale = app.clone("stale")
    app.revert(revert, "It now persists them.")
    app.ingest()
    stale.ingest()

    restored = 'Restored "Cache in Redis", after a revert.\n\nIt now persists them.'
    assert app.messages() == ["Start", CACHE, restored]
    assert "revert" not in app.stored()[-1]["metadata"]


def test_stale_clone_does_not_store_a_reverted_commit(app, cache):
    stale = app.clone("stale")
    app.revert(cache, "It lost entries.")
    app.ingest()
    stale.ingest()
    assert app.messages() == ["Start", REVERTED]


def test_reverted_merge_undoes_its_branch(app, cache):
    app.git("checkout", "-qb", "feature")
    app.commit("Add a queue", {"queue.py": ""})
    app.commit("Use the queue", {"app.py": ""})
    app.git("checkout", "-q", "main")
    app.git("merge", "-q", "--no-ff", "-m", "Merge it", "feature")
    app.revert("HEAD", "It is too slow.", "-m", "1")
    app.ingest()
    assert app.messages()[1:] == [
        CACHE,
        'Reverted "Add a queue", "Use the queue".\n\nIt is too slow.',
    ]


def test_commit_that_was_stored_before_its_rebase_is_erased(app, cache):
    app.ingest()
    app.git("checkout", "-qB", "main", "HEAD~")
    app.commit("Other", {"other.py": ""})
    app.git("cherry-pick", cache)
    app.revert("HEAD", "It lost entries.")
    app.ingest()
    assert app.messages() == ["Start", "Other", REVERTED]


def test_commit_that_is_picked_again_holds(app, cache):
    app.ingest()
    app.revert(cache, "It lost entries.")
    app.git("cherry-pick", cache)
    app.ingest()
    app.ingest()
    assert app.messages() == ["Start", REVERTED, CACHE]


def test_conversation_has_nothing_to_revert(lore):
    lore.say("Hello.")
    (turn,) = lore.call("list_events", sessionId="s1")
    with pytest.raises(InvalidRequest, match="git:commits"):
        lore.call("append_events", sessionId="s1", events=[], reverted=[turn["id"]])
