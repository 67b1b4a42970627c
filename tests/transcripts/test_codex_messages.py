"""What counts as said by the person, and by the model, in a Codex rollout."""

import json

import pytest

from tests.support.transcripts import Codex, read, spoken

BROWSER = '<in-app-browser-context source="ambient-ui-state">\n- URL: /\n</in-app-browser-context>'
CONTEXTS = [
    "# Context from my IDE setup:\n\n## Open tabs:\n- a.py",
    "# Files mentioned by the user:\n\n## log.txt: /tmp/log.txt",
    "# A section that is new:\n- something",
    "## Prior conversation with Codex:\n## My request:\nAn earlier request.",
    "<page-comment-context>\nA page.\n</page-comment-context>",
    BROWSER,
    f"# Files mentioned by the user:\n\n## a.png: /a.png\n\n{BROWSER}",
]
PLAN = "# Exports\n1. Stream the rows"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rollout.jsonl"


@pytest.mark.parametrize("context", CONTEXTS)
@pytest.mark.parametrize("heading", ["## My request:", "## My request for Codex:"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_context_before_a_request_is_removed(path, context, heading, newline):
    wrapped = f"\n{context}\n\n{heading}\nFix the footer.\n".replace("\n", newline)
    assert spoken(Codex().user(wrapped).write(path)) == [("user", "Fix the footer.")]


@pytest.mark.parametrize(
    "text",
    [
        "Our template ends with\n## My request:\nand I want it renamed.",
        "# Login bug\nIt loops.\n## My request:\nFix it.",
        "# Steps:\n1. Open the page.",
        "<image> tags are not rendered.",
    ],
)
def test_text_that_only_resembles_a_wrapper_is_kept(path, text):
    assert spoken(Codex().user(text).write(path)) == [("user", text)]


def test_comments_typed_beside_a_diff_or_a_reply_are_kept(path):
    diff = "# Diff comments:\n"
    for number, comment in enumerate(["Rename this.", "Drop the cast.\nIt hides a bug."], 1):
        diff += f"\n## User Comment {number}\nFile: a.py\nLines: 3\nComment:\n{comment}\n"
    notes = json.dumps([{"text": "The model's words.", "annotation": "Not true."}])
    annotations = f"# Response annotations:\n<response-annotations>{notes}</response-annotations>"
    log = Codex().user(f"{diff}\n## My request:\n\n").user(f"{annotations}\n## My request:\nRedo.")

    assert spoken(log.write(path)) == [
        ("user", "Rename this.\nDrop the cast.\nIt hides a bug."),
        ("user", "Not true.\nRedo."),
    ]


def test_prompt_beside_an_image_is_read_without_its_labels(path):
    blocks = [
        {"type": "input_text", "text": "<image name=[Image #1]>"},
        {"type": "input_image", "image_url": "data:"},
        {"type": "input_text", "text": "</image>"},
        {"type": "input_text", "text": "<b> is too bold here."},
    ]
    log = Codex().response("message", role="user", content=blocks).assistant("Fixed.")
    assert spoken(log.write(path)) == [("user", "<b> is too bold here."), ("assistant", "Fixed.")]


def test_text_that_codex_marks_as_its_own_is_no_prompt(path):
    details = {"content_item_kinds": ["goal.internal_context"]}
    log = Codex().message("user", "Keep going.", internal_chat_message_metadata_passthrough=details)
    assert spoken(log.assistant("Going.").write(path)) == [("assistant", "Going.")]


@pytest.mark.parametrize("is_marked", [False, True])
def test_compaction_summary_is_no_turn(path, is_marked):
    log = Codex(paginated=True).user("Port the parser.").assistant("Ported.")
    log.message("assistant", "So far the parser was ported.")
    if is_marked:
        log.records[-1]["metadata"] = {"compaction_output": True}
    log.event("token_count").add(type="compacted", payload={"message": "Summary: ported."})

    assert spoken(log.write(path)) == [("user", "Port the parser."), ("assistant", "Ported.")]


def test_reply_just_before_a_compaction_is_kept(path):
    log = Codex().assistant("Ported.").add(type="compacted", payload={})
    log.message("assistant", "Tested.").event("task_complete").add(type="compacted", payload={})
    assert spoken(log.write(path)) == [("assistant", "Ported."), ("assistant", "Tested.")]


@pytest.mark.parametrize("has_events", [False, True])
def test_proposed_plan_is_stored_once(path, has_events):
    log = Codex(paginated=True)
    if has_events:
        log.item("Plan", text=f"{PLAN}\n")
        log.item("AgentMessage", content=[{"type": "Text", "text": "My plan:\nShall I?"}])
    log.message("assistant", f"My plan:\n<proposed_plan>\n{PLAN}\n</proposed_plan>\nShall I?")

    (plan, reply), _ = read(log.write(path))
    assert (plan.content, plan.metadata) == (PLAN, {"proposal": True})
    assert reply.content.split() == ["My", "plan:", "Shall", "I?"]


def test_reply_that_cites_codex_memory_is_stored_once(path):
    log = Codex().event("agent_message", message="Use port 8080.\n")
    log.message("assistant", "Use port 8080.\n<oai-mem-citation>\nMEMORY.md:3\n</oai-mem-citation>")
    assert spoken(log.write(path)) == [("assistant", "Use port 8080.")]


def test_each_goal_that_the_person_sets_is_stored_once(path):
    def set_goal(objective, status="active", **fields):
        log.event("thread_goal_updated", goal={"objective": objective, "status": status}, **fields)

    log = Codex(paginated=True)
    log.message("user", '<codex_internal_context source="user_goal">Set.</codex_internal_context>')
    set_goal("Halve the build time")
    log.assistant("Working.")
    set_goal("Halve the build time", status="paused")
    set_goal("A goal that the model made", turnId="turn-2")
    set_goal("Drop Python 3.9")
    log.user("/goal Drop Python 3.9")

    assert spoken(log.write(path)) == [
        ("user", "/goal Halve the build time"),
        ("assistant", "Working."),
        ("user", "/goal Drop Python 3.9"),
    ]


def test_prompt_of_a_review_counts_only_if_it_was_typed(path):
    log = Codex().event("entered_review_mode", target={"type": "baseBranch", "branch": "main"})
    log.event("user_message", message="Review the changes against main and list findings.")
    log.event("entered_review_mode", target={"type": "custom", "instructions": "Find races."})
    log.event("user_message", message="Find races.")
    log.event("entered_review_mode", target={"type": "uncommittedChanges"}).user("Never mind.")

    assert spoken(log.write(path)) == [
        ("tool", "The user ran /review"),
        ("user", "Find races."),
        ("tool", "The user ran /review"),
        ("user", "Never mind."),
    ]


def test_answers_to_the_models_questions_are_kept(path):
    questions = [{"id": "db", "question": "Which database?"}, {"id": "ui", "question": "A UI?"}]
    answers = {"db": {"answers": ["SQLite", "user_note: for now"]}, "ui": {"answers": []}}
    log = Codex().call(
        "request_user_input", {"questions": questions}, json.dumps({"answers": answers})
    )
    later = json.dumps([{"question": "Ship today?", "answer": "After lunch"}])
    log.user(f"<send_user_message_question_reply>\n{later}\n</send_user_message_question_reply>")

    assert spoken(log.write(path)) == [
        ("tool", "Which database? The user answered: SQLite; for now"),
        ("tool", "Ship today? The user answered: After lunch"),
    ]
