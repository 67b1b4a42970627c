"""The counts by which a lead sees whether lessons help."""

from datetime import timedelta

from teamlore.common.signatures import digest_of, signatures_of
from teamlore.db.base import utc_now
from tests.console.pages import Pages
from tests.support.failures import failed, fix_by_command, passed, work
from tests.support.harness import REPO

STALE = "error: the generated client is older than its schema"


def report(lore, session, moment, days_ago=0, scope="repo", **use):
    at = utc_now() - timedelta(days=days_ago)
    use |= {"id": f"{session} {moment}", "moment": moment, "at": at.isoformat()}
    lore.call("record_uses", scope=scope, scopeKey=REPO, sessionId=session, uses=[use])


def give_hint(lore, session, scope="repo"):
    digest = digest_of(signatures_of(STALE)[0])
    report(lore, session, "failure", scope=scope, signatureDigest=digest)


def test_lessons_are_counted_as_learned_and_as_said_in_the_period(lore):
    fix_by_command(lore, "first", STALE)
    by_hand = lore.call("remember", content="Money is kept in whole cents.")["id"]
    report(lore, "a", "start", memoryId=by_hand)
    report(lore, "a", "task", memoryId=by_hand)
    report(lore, "b", "edit", days_ago=40, memoryId=by_hand)
    pages = Pages(lore)

    month = pages.open("impact")
    assert "Lessons learned 1 " in month.text
    assert "Lessons said 2 Times that a hook told an agent of one, in 1 conversation." in month.text
    assert "Money is kept in whole cents. 1 " in month.text
    assert "Failures that came back 0 " in month.text and "No hints" in month.text
    assert "Lessons said 3 " in month.follow("All time").text
    tomorrow = (utc_now() + timedelta(days=1)).isoformat()
    assert lore.call("get_lesson_stats", since=tomorrow)["learned"] == 0


def test_each_hint_is_followed_to_what_its_command_did(lore):
    fix_by_command(lore, "first", STALE)
    fix_by_command(lore, "unhinted", STALE)
    fix_by_command(lore, "helped", STALE)
    for session in ("stuck", "left"):
        work(lore, session, failed("make test", STALE))
    fix_by_command(lore, "secret", STALE, scope="private", scopeKey=REPO)
    for session in ("helped", "stuck", "left", "unsent"):
        give_hint(lore, session)
    give_hint(lore, "secret", scope="private")
    work(lore, "stuck", failed("make test", STALE))
    work(lore, "left", passed("git status"))

    stats = lore.call("get_lesson_stats")

    assert {hint["sessionId"]: hint["outcome"] for hint in stats["newestHints"]} == {
        "helped": "passed",
        "stuck": "failed_again",
        "left": "unknown",
        "unsent": "unknown",
    }
    assert (stats["fixed"], stats["cameBack"], stats["hints"]) == (3, 5, 4)
    pages = Pages(lore)
    page = pages.open("impact")
    assert "Passed after a hint 1 of 4" in page.text
    assert page.follow(stats["mostRepeated"][0]["error"]).cited == "turn-1"
