import pytest

from teamlore_cli.importing import continuity_pages
from tests.importing.samples import CONTINUITY_FILES


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_facts_keep_their_nested_items_and_lose_the_blanks(line_end):
    page = CONTINUITY_FILES["PROJECT_MEMORY.md"].replace("\n", line_end)
    assert list(continuity_pages.facts(page)) == [
        ("repo-fact", None, "Purpose: billing"),
        ("architecture", None, "Key services:\n  - ledger\n  - mailer"),
        ("runbook", "Canonical Commands", "```bash\nmake test\n```"),
        ("repo-fact", "Staging", "It resets at night."),
    ]


def test_label_of_ones_own_is_kept():
    facts = continuity_pages.facts("## Repo\n\n- Never run these:\n- make reset\n")
    assert [fact.content for fact in facts] == ["Never run these:", "make reset"]


def test_decisions_are_read_with_or_without_headings():
    page = "# Decisions\n\n- No ORM.\n\n## 2026\n\n### Use Redis\n\n### Use Go\n\nIt is fast.\n"
    assert list(continuity_pages.decisions(page)) == [
        ("decision", None, "No ORM."),
        ("decision", "Use Redis", "Use Redis"),
        ("decision", "Use Go", "It is fast."),
    ]


def test_only_the_first_top_heading_is_the_pages_title():
    page = "# Notes\n\nBe brief.\n\n# Staging\n\nIt resets at night.\n"
    for read in (continuity_pages.facts, continuity_pages.decisions):
        entries = [(entry.title, entry.content) for entry in read(page)]
        assert entries == [(None, "Be brief."), ("Staging", "It resets at night.")]


def test_task_that_nobody_filled_in_is_no_task():
    page = (
        "# Active Task\n\n## Current Capsule\n\n- Capsule: task-capsules/YYYY-MM-DD--slug.md\n\n"
        "## Objective\n\n- ...\n\n## Acceptance Criteria\n\n- [ ] ...\n\n- Next step:\n"
    )
    assert continuity_pages.task(page, "## Plan\n\n- [ ] A step\n") is None
