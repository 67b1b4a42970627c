"""What a hook tells the agent after a tool: lessons about a file, or the fix of a known failure."""

from teamlore.common import injection, limits
from teamlore.common.cited_files import MAX_FILES
from teamlore.common.home import file_name_for
from teamlore.common.json_types import JsonObject
from teamlore.common.lessons import Moment
from teamlore.common.text import storable
from teamlore_cli.capture import asking
from teamlore_cli.capture.formats import Note, session_id_of
from teamlore_cli.capture.tool_questions import Question, failure_entry
from teamlore_cli.capture.uses import Remark

# It counts from the hook's start.
_ANSWER_SECONDS = 1.5
_MAX_COMMAND_CHARS = min(2_000, limits.QUERY_CHARS)


def answer(note: Note, question: Question) -> Remark | None:
    """Ask the gateway. If it does not answer in time, the next such tool call asks again."""
    with question.told.lock():
        # Another hook file may have fired for the same call.
        subjects = question.unanswered()
        if not subjects:
            return None
        if question.command:
            return _for_failure(note, question, list(subjects.values()))
        return _for_edit(note, question, subjects)


def _for_edit(note: Note, question: Question, paths_by_entry: dict[str, str]) -> Remark | None:
    arguments = {
        "scopeKey": question.repo,
        "paths": [storable(path) for path in paths_by_entry.values()][:MAX_FILES],
        "excludeIds": question.told.memory_ids(),
    }
    seconds = asking.seconds_left(note, _ANSWER_SECONDS)
    context = asking.within(seconds, lambda: asking.call("get_edit_context", arguments))
    if context is None:
        return None
    question.told.add(list(paths_by_entry))
    if not context["text"]:
        return None
    question.told.add_memories(context["memoryIds"])
    return Remark(injection.wrap(context["text"]), question.repo, Moment.EDIT, context["memoryIds"])


def _for_failure(note: Note, question: Question, signatures: list[str]) -> Remark | None:
    """Give a fix even if the briefing listed it, since the agent has failed all the same."""
    seconds = asking.seconds_left(note, _ANSWER_SECONDS)
    hint = asking.within(seconds, lambda: _fetch_hint(note, question, signatures))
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


def _fetch_hint(note: Note, question: Question, signatures: list[str]) -> JsonObject:
    from teamlore.common.redaction import redact

    arguments = {
        "scopeKey": question.repo,
        "command": redact(storable(question.command))[:_MAX_COMMAND_CHARS],
        "signatures": signatures,
        "sessionId": session_id_of(note),
    }
    return asking.call("get_failure_hint", arguments)
