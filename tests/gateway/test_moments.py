"""Lessons about a file, and the log of what hooks said."""

from datetime import UTC, datetime

import pytest
from sqlalchemy import select, update

from teamlore.lessons.models import Use
from teamlore.memories.details import LessonDetails, MemoryDetails
from teamlore.memories.models import Memory
from teamlore.scopes.models import Scope
from tests.support.harness import AGENT

AT = "2026-03-02T09:00:00Z"


def said_about(lore, *paths, **arguments):
    return lore.call("get_edit_context", paths=list(paths), **arguments)


def cued_files(lore):
    return lore.call("get_hook_cues")["files"]


@pytest.mark.parametrize(
    ("content", "about", "not_about"),
    [
        ("Prices in src/cart.py are cents.", "src/cart.py", "lib/cart.py"),
        ("Prices are cents in `cart.py`.", "src/cart.py", "src/shopping_cart.py"),
        ("Indent the Makefile with tabs.", "Makefile", "Makefile.am"),
        ("Keep .env out of images.", "deploy/.env", "deploy/env"),
        ("Die Datei größe.py ist erzeugt.", "src/größe.py", "src/e.py"),
    ],
)
def test_memory_is_about_the_files_that_its_text_names(lore, content, about, not_about):
    memory = lore.call("remember", by=AGENT, key="rule", content=content)
    lore.call("remember", content="Deploys need a tag. Ask first.")

    context = said_about(lore, about)

    assert context["memoryIds"] == [memory["id"]]
    assert f"- {content} (asserted, by agent" in context["text"]
    assert said_about(lore, not_about) == {"text": "", "memoryIds": []}
    [name] = cued_files(lore)
    assert about.endswith(name)


def test_cited_file_is_meant_and_no_other_of_its_name(lore):
    cites = {"files": {"README.md": None}}
    lore.call("remember", content="README.md is generated.", cites=cites)

    assert cued_files(lore) == ["/README.md"]
    assert said_about(lore, "README.md")["text"]
    assert not said_about(lore, "docs/README.md")["text"]


def test_lesson_is_about_the_files_in_its_details(lore):
    lore.call("remember", content="Prices are whole cents.")
    details = MemoryDetails(lesson=LessonDetails(found_by="judge", files=["cart.py"]))
    lore.execute(update(Memory).values(details=details))

    assert cued_files(lore) == ["cart.py"]
    assert "whole cents" in said_about(lore, "src/cart.py")["text"]


def test_three_best_lessons_that_are_current_and_not_said_yet(lore):
    def remember(key, content):
        return lore.call("remember", by=AGENT, key=key, content=content)["id"]

    reviewed = lore.reviewed("reviewed", "Prices in src/cart.py are cents.")["id"]
    older = remember("older", "Totals in src/cart.py are cached.")
    newer = remember("newer", "Never log from src/cart.py.")
    without_folder = remember("vague", "Every cart.py has a header.")
    remember("retired", "Prices in src/cart.py are floats.")
    lore.call("deactivate_memory", key="retired")

    assert said_about(lore, "src/cart.py")["memoryIds"] == [reviewed, newer, older]
    rest = said_about(lore, "src/cart.py", excludeIds=[reviewed, newer])
    assert rest["memoryIds"] == [older, without_folder]

    lore.execute(update(Scope).values(reviewed_only=True))
    assert said_about(lore, "src/cart.py")["memoryIds"] == [reviewed]
    assert cued_files(lore) == ["src/cart.py"]


def test_use_is_logged_once_and_only_of_the_repos_own_or_shared_memory(lore):
    own = lore.call("remember", content="Prices are cents.")["id"]
    shared = lore.call("remember", scope="shared", content="Deploys need a tag.")["id"]
    foreign = lore.call("remember", scopeKey="github.com/acme/web", content="Use pnpm.")["id"]
    uses = [
        {"id": "own", "moment": "edit", "at": AT, "memoryId": own},
        {"id": "shared", "moment": "start", "at": AT, "memoryId": shared},
        {"id": "foreign", "moment": "task", "at": AT, "memoryId": foreign},
        {"id": "fix", "moment": "failure", "at": "2999-01-01T00:00:00Z", "signatureDigest": "ab"},
    ]

    added = [lore.call("record_uses", sessionId="codex:x1", uses=uses)["added"] for _ in range(2)]

    assert added == [3, 0]
    logged = lore.rows(select(Use).order_by(Use.uuid))
    assert [use.uuid for use in logged] == ["fix", "own", "shared"]
    assert logged[0].at.year == datetime.now(UTC).year
    assert (logged[1].conversation, logged[1].moment) == ("codex:x1", "edit")
