"""Answer `blame`: the edits behind some lines, or else the conversations that edited the file."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from teamlore.blame import explanations, requests
from teamlore.blame.matching import Matcher, is_same_file
from teamlore.common.line_digests import LineRange, Span
from teamlore.db.database import Tx
from teamlore.evidence import edits, sessions
from teamlore.evidence.models import Event

Match = Literal["line", "file"]

_MAX_LINE_ANSWERS = 10
_MAX_FILE_ANSWERS = 5
# Several edits may serve one request, and so make one answer.
_MAX_EDITS_READ = 40


@dataclass
class Answer:
    match: Match
    edit: Event
    request: str
    explanation: str
    # The numbers of the lines that were written for this request.
    lines: list[int]


def find(
    tx: Tx, scope_ids: Sequence[int], path: str, wanted: LineRange, spans: Sequence[Span]
) -> list[Answer]:
    """List the answers, best first. `spans` are the wanted lines and those around them."""
    matcher = Matcher(tx, scope_ids, spans)
    paths = [path]
    writers = matcher.writers(wanted, paths)
    has_unclaimed_lines = len(writers) < matcher.count_lines(wanted)
    if (has_unclaimed_lines or not writers) and (former := _former_path(matcher, path)):
        paths.append(former)
        writers = matcher.writers(wanted, paths)
    if not writers:
        return _file_answers(tx, scope_ids, paths)

    lines_by_edit = defaultdict(list)
    for number, writer in writers.items():
        lines_by_edit[writer.turn].append(number)
    return _line_answers(tx, lines_by_edit)


def _former_path(matcher: Matcher, path: str) -> str | None:
    """Tell from its content where a file was before it moved: where most of it was written."""
    counts = Counter(writer.path for writer in matcher.sample_of_writers(path))
    for former, count in counts.most_common(1):
        if count > counts.total() / 2 and not is_same_file(former, path):
            return former
    return None


def _line_answers(tx: Tx, lines_by_edit: dict[Event, list[int]]) -> list[Answer]:
    largest_first = sorted(lines_by_edit, key=lambda edit: -len(lines_by_edit[edit]))
    by_request: dict[tuple[int, str], Answer] = {}
    for edit in largest_first[:_MAX_EDITS_READ]:
        request = requests.behind(tx, edit)
        key = (edit.session_id, request)
        if key in by_request:
            by_request[key].lines += lines_by_edit[edit]
        elif len(by_request) < _MAX_LINE_ANSWERS:
            explanation = explanations.of_edit(tx, edit)
            by_request[key] = Answer("line", edit, request, explanation, lines_by_edit[edit])
    return sorted(by_request.values(), key=lambda answer: -len(answer.lines))


def _file_answers(tx: Tx, scope_ids: Sequence[int], paths: Iterable[str]) -> list[Answer]:
    last_edits = [
        edit for path in paths for edit in edits.sessions_that_edited(tx, scope_ids, f"/{path}")
    ]
    seq_by_session: dict[int, int] = {}
    for last_edit in sorted(last_edits, key=lambda edit: edit.at, reverse=True):
        seq_by_session.setdefault(last_edit.session_id, last_edit.seq)

    answers = []
    for session_id, seq in list(seq_by_session.items())[:_MAX_FILE_ANSWERS]:
        for edit in sessions.window(tx, session_id, seq - 1, seq):
            request = requests.behind(tx, edit)
            answers.append(Answer("file", edit, request, explanations.of_edit(tx, edit), lines=[]))
    return answers
