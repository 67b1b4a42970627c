"""Keep a handoff's lists of notes short, and free of repeats."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from teamlore.checkpoints.handoff import Note, OpenItem
from teamlore.checkpoints.rules.prose import share_covered
from teamlore.common.text import one_line
from teamlore.memories.claims import Claim, Verdict, judge

AnyNote = TypeVar("AnyNote", bound=Note)

QUOTE_LABEL = "The user said: "
NOTES_KEPT = 12
NOTE_CHARS = 400
# A to-do or an open question that nobody put off for later expires after so many requests.
TODO_LIFETIME_REQUESTS = 3
# Two texts say the same if each has more than this share of the other's words.
_SAME_WORDS_SHARE = 0.8
# A to-do is done once a claim of completion has this share of its words.
_DONE_SHARE = 0.65


def add_notes(notes: list[Note], texts: Iterable[str], seq: int) -> None:
    """Append a note for each text. It replaces any earlier note that says the same."""
    for text in texts:
        _append(notes, Note(text=one_line(text, NOTE_CHARS), seq=seq), replacing=text)


def add_quotes(notes: list[Note], texts: Iterable[str], seq: int) -> None:
    """Append a note for each of a person's rules. It displaces only what it surely replaces."""
    sure_verdicts = (Verdict.REPEATS, Verdict.REPLACES)
    for text in texts:
        claim = Claim(text)
        kept = [note for note in notes if judge(Claim(note.text), claim) not in sure_verdicts]
        kept.append(Note(text=one_line(text, NOTE_CHARS), seq=seq))
        notes[:] = kept[-NOTES_KEPT:]


def add_open_items(
    items: list[OpenItem], texts: Iterable[str], seq: int, *, until_request: int | None
) -> None:
    """Append an item for each text, as `add_notes` does, but keep an equal item with no expiry."""
    for text in texts:
        if any(item.until_request is None and _say_the_same(item.text, text) for item in items):
            continue
        item = OpenItem(text=one_line(text, NOTE_CHARS), seq=seq, until_request=until_request)
        _append(items, item, replacing=text)


def without_lapsed(items: list[OpenItem], request_count: int) -> list[OpenItem]:
    return [item for item in items if not item.has_lapsed(request_count)]


def without_done(todos: list[OpenItem], claims: Sequence[str]) -> list[OpenItem]:
    """Leave out each to-do that one of these claims of completion is about."""
    return [
        todo
        for todo in todos
        if all(share_covered(todo.text, by=claim) < _DONE_SHARE for claim in claims)
    ]


def before(notes: list[AnyNote], seq: int) -> list[AnyNote]:
    """Return the notes that come from turns before this one."""
    return [note for note in notes if note.seq < seq]


def _append(notes: list[AnyNote], new_note: AnyNote, *, replacing: str) -> None:
    kept = [note for note in notes if not _say_the_same(note.text, replacing)]
    kept.append(new_note)
    notes[:] = kept[-NOTES_KEPT:]


def _say_the_same(first: str, second: str) -> bool:
    if first == second:
        return True
    share = min(share_covered(first, by=second), share_covered(second, by=first))
    return share > _SAME_WORDS_SHARE
