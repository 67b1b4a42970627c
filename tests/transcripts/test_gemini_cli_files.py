"""Gemini CLI's two kinds of file, read as they grow, and the folders that they belong to."""

import json

import pytest

from teamlore_cli.capture.ingest.discovery import discover
from tests.support.gemini import Gemini
from tests.support.transcripts import read, spoken


def conversation(cwd="/srv/api"):
    chat = Gemini(cwd=cwd).user("Add coupons.").edit("cart.py", says="Editing.")
    return chat.shell("make", "Output: x\nExit Code: 2").reply("It fails.").user("Fix it.")


def summary(turns):
    return [(turn.id, turn.role, turn.content, turn.created_at) for turn in turns]


def folder_of(path):
    _, transcript = read(path)
    return transcript.reader.state.cwd


@pytest.mark.parametrize("step", [1, 97, 400])
def test_lines_read_in_pieces_give_the_same_turns(tmp_path, step):
    path = conversation().write(tmp_path / "session.jsonl")
    data = path.read_bytes()
    whole, _ = read(path)
    if step == 1:
        ends = [index + 1 for index, byte in enumerate(data) if byte == ord("\n")]
    else:
        ends = [*range(step, len(data), step), len(data)]

    pieces = []
    position = None
    for end in ends:
        path.write_bytes(data[:end])
        turns, transcript = read(path, position)
        pieces += turns
        position = transcript.position
    assert len(whole) == 6
    assert summary(pieces) == summary(whole)


def test_document_gives_the_turns_of_the_lines_that_an_upgrade_makes_of_it(tmp_path):
    from_lines, _ = read(conversation().write(tmp_path / "session.jsonl"))
    from_document, transcript = read(conversation().write_document(tmp_path / "session.json"))
    assert from_document == from_lines
    assert transcript.skipped.total() == 0


def test_document_is_read_on_as_it_grows_and_is_rewound(tmp_path):
    path = tmp_path / "session.json"
    chat = Gemini()
    # More than the reader remembers.
    for number in range(150):
        chat.user(f"Step {number}.").reply("Done.")
    document = chat.user("Edit it.").edit("a.py", says="Editing.").document()
    *earlier, prompt, reply, _ = document["messages"]
    position = None

    def new_texts(messages):
        nonlocal position
        path.write_text(json.dumps(document | {"messages": messages}))
        turns, transcript = read(path, position)
        position = transcript.position
        return [turn.content for turn in turns]

    assert len(new_texts([*earlier, prompt, reply | {"toolCalls": []}])) == 302
    assert new_texts([*earlier, prompt, reply]) == ["Edited a.py"]
    assert new_texts([*earlier, prompt, reply]) == []
    assert new_texts(earlier) == ["The user took back a request"]
    assert new_texts([*earlier, prompt | {"id": "new", "content": "Stop."}]) == ["Stop."]


def test_half_written_document_is_damaged_and_withdraws_nothing(tmp_path):
    path = conversation().write_document(tmp_path / "session.json")
    _, first = read(path)
    path.write_text(path.read_text()[:-40])
    turns, second = read(path, first.position)
    assert (turns, second.skipped) == ([], {"damaged_lines": 1})


def test_only_conversations_are_found_in_geminis_folder(tmp_path):
    project = tmp_path / "tmp" / "api"
    document = conversation().write_document(project / "chats" / "session-1.json")
    lines = conversation().write(project / "chats" / "session-2.jsonl")
    (project / "logs.json").write_text('[{"sessionId": "g1", "type": "user", "message": "Hi."}]')
    (project / "checkpoint-a.json").write_text('{"history": []}')
    assert discover([tmp_path]).files == [document, lines]


def test_folder_is_the_one_that_the_project_names(tmp_path):
    chat = Gemini(cwd="/srv/my api").edit("/srv/my api/cart.py")
    path = chat.write(tmp_path / "api" / "chats" / "session.jsonl")
    (tmp_path / "api" / ".project_root").write_text("/srv/my api")
    assert folder_of(path) == "/srv/my api"
    assert spoken(path) == [("tool", "Edited cart.py")]


def test_older_project_is_found_by_its_hash(tmp_path, monkeypatch):
    app = tmp_path / "my app"
    (app / "src").mkdir(parents=True)
    path = conversation(app).write_document(tmp_path / "tmp" / "hash" / "chats" / "session.json")
    assert folder_of(path) is None

    with monkeypatch.context() as inside:
        inside.chdir(app / "src")
        assert folder_of(path) == str(app)

    mentions = conversation(app).reply(f"See /etc/hosts, or\n {app}/src/a.py for more.")
    assert folder_of(mentions.write_document(tmp_path / "copy.json")) == str(app)

    (tmp_path / "tmp" / "my-app").mkdir()
    (tmp_path / "tmp" / "my-app" / ".project_root").write_text(str(app))
    assert folder_of(path) == str(app)
