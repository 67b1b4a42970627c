"""What a hook tells the agent after a tool: what bears on a file, or a known failure's fix."""

import os

from teamlore.common import injection, limits
from teamlore.common.cited_files import MAX_FILES
from teamlore.common.home import file_name_for
from teamlore.common.json_types import JsonObject
from teamlore.common.lessons import Moment
from teamlore.common.text import storable
from teamlore.errors import Forbidden, NotFound
from teamlore_cli.capture import asking, cues, work_cues
from teamlore_cli.capture.control.exclusions import Exclusions
from teamlore_cli.capture.control.state import State
from teamlore_cli.capture.formats import Note, session_id_of
from teamlore_cli.capture.tool_questions import Question, failure_entry
from teamlore_cli.capture.uses import Remark

# It counts from the hook's start.
_ANSWER_SECONDS = 1.5
_MAX_COMMAND_CHARS = min(2_000, limits.QUERY_CHARS)


def answer(note: Note, question: Question, state: State) -> Remark | None:
    """Ask the gateway. If it does not answer in time, the next such tool call asks again."""
    if _is_excluded(note, question, state.exclusions):
        return None
    with question.told.lock():
        # Another hook file may have fired for the same call.
        if not question.is_open():
            return None
        if question.command:
            return _for_failure(note, question, state)
        return _for_edit(note, question, state)


def _is_excluded(note: Note, question: Question, exclusions: Exclusions) -> bool:
    """Say whether the tool call concerns a file that the repo never has captured."""
    if not exclusions:
        return False
    if not question.command:
        return any(map(exclusions.has_file, question.edited_paths))
    folder = os.path.relpath(os.path.realpath(note["folder"]), cues.root_of(note["folder"]))
    is_named = exclusions.are_named_in(f"{question.command}\n{question.output}")
    return is_named or exclusions.has_file(folder)


def _for_edit(note: Note, question: Question, state: State) -> Remark | None:
    """Say a file's lessons and the other work on it, in one message."""
    paths_by_entry = question.unanswered()
    # Both questions share one time limit, so they are asked at once.
    paths = list(paths_by_entry.values())
    fetching = asking.Background(lambda: _fetch_lessons(question, paths, state))
    warning = _other_work(note, question, question.other_work) if question.other_work else ""
    lessons = fetching.wait(asking.seconds_left(note, _ANSWER_SECONDS))

    texts = []
    memory_ids = []
    if lessons is not None:
        memory_ids = lessons["memoryIds"]
        question.told.add(list(paths_by_entry))
        question.told.add_memories(memory_ids)
        texts.append(lessons["text"])
    texts.append(warning)
    text = "\n\n".join(filter(None, texts))
    if not text:
        return None
    return Remark(injection.wrap(text), question.repo, Moment.EDIT, memory_ids)


def _fetch_lessons(question: Question, paths: list[str], state: State) -> JsonObject | None:
    if not paths:
        return None
    arguments = {
        **state.scope,
        "scopeKey": question.repo,
        "paths": [storable(path) for path in paths][:MAX_FILES],
        "excludeIds": question.told.memory_ids(),
    }
    return _call("get_edit_context", arguments)


def _call(operation: str, arguments: JsonObject) -> JsonObject | None:
    try:
        return asking.call(operation, arguments)
    except (NotFound, Forbidden):
        # An older gateway lacks the operation, and a token may be allowed only to write.
        return None


def _other_work(note: Note, question: Question, lookup: work_cues.Lookup) -> str:
    """Describe the unmerged work on the edited files, and note it as told."""
    paths = lookup.paths_to_ask_about()
    if not paths:
        return ""

    from teamlore_cli.capture import collisions

    told = set(question.told.entries())
    found = asking.within(
        asking.seconds_left(note, _ANSWER_SECONDS),
        lambda: collisions.find(
            asking.connection(), question.repo, lookup.root, paths, session_id_of(note), told
        ),
    )
    if found is None:
        _make_do_with_cues(lookup.root)
        return ""
    lookup.note_as_checked()
    question.told.add([entry for collision in found for entry in collision.told_entries()])
    return collisions.as_text(found) if found else ""


def _make_do_with_cues(folder: str) -> None:
    """Trust outdated cues for a while, or every tool call would wait for a gateway that is away."""
    root = cues.root_of(folder)
    if root and work_cues.is_outdated(root):
        work_cues.trust(root)


def _for_failure(note: Note, question: Question, state: State) -> Remark | None:
    """Give a fix even if the briefing listed it, since the agent has failed all the same."""
    seconds = asking.seconds_left(note, _ANSWER_SECONDS)
    hint = asking.within(seconds, lambda: _fetch_hint(note, question, state))
    if hint is None:
        _make_do_with_cues(note["folder"])
    # The same failure may have a hint for another command, so one without is not noted as told.
    if hint is None or not hint["text"]:
        return None
    hint_entry = f"hint {file_name_for(hint['text'])}"
    is_repeat = hint_entry in question.told.entries()
    question.told.add([failure_entry(hint["signatureDigest"]), hint_entry])
    if is_repeat:
        return None
    question.told.add_memories(hint["memoryIds"])
    text = injection.wrap(hint["text"])
    return Remark(text, question.repo, Moment.FAILURE, hint["memoryIds"], hint["signatureDigest"])


def _fetch_hint(note: Note, question: Question, state: State) -> JsonObject | None:
    from teamlore.common.redaction import redact_edges

    clean = state.exclusions.clean
    command = redact_edges(clean(storable(question.command)), _MAX_COMMAND_CHARS)
    arguments = {
        **state.scope,
        "scopeKey": question.repo,
        "command": command[:_MAX_COMMAND_CHARS],
        "signatures": [clean(signature) for signature in question.unanswered().values()],
        "sessionId": session_id_of(note),
    }
    return _call("get_failure_hint", arguments)
