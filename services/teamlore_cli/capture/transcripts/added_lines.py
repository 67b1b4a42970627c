"""Work out which lines an edit added, from the forms in which agents log edits.

Only hashes are returned, since a reader's state is saved to disk.
"""

from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from teamlore.common import line_digests
from teamlore.common.facts import Fact, FileChanged
from teamlore.common.line_digests import MAX_LINES, NEIGHBOURS, Hunk, Written
from teamlore_cli.capture.transcripts.records import as_text

# A longer text is generated data, which would only slow the reading down.
_MAX_CHARS = 2_000_000
# The old lines times the new ones. With more, difflib can take minutes if lines repeat.
_MAX_PAIRS_OF_LINES = 100_000


def of_replacements(pairs: Iterable[tuple[object, object]]) -> Written | None:
    """Compare each old text with its new one. A line that was only indented anew is not added."""
    hunks = []
    room = MAX_LINES
    for old, new in pairs:
        for hunk in _hunks(as_text(old), as_text(new)):
            room -= len(hunk.added)
            if room >= 0:
                hunks.append(hunk)
    return Written(hunks=hunks) if hunks else None


def of_replacement(old: object, new: object) -> Written | None:
    return of_replacements([(old, new)])


def of_whole_file(content: object, *, is_new: bool) -> Written | None:
    written = of_replacement("", content)
    if written:
        written.may_repeat = not is_new
    return written


def of_diff(diff: str) -> Written | None:
    """Read a unified diff of one file, or a file's part of an `apply_patch` patch."""
    lines = line_digests.split_lines(diff)
    hunks: list[list[str]] = [[]]
    for line in lines:
        if line.startswith("@@"):
            hunks.append([])
        else:
            hunks[-1].append(line)
    has_header = len(hunks) > 1 and any(line.startswith("+++ ") for line in hunks[0])
    return of_hunks(hunks[1:] if has_header else hunks)


def of_hunks(hunks: Iterable[Sequence[str]]) -> Written | None:
    """Read hunks whose lines each start with a plus, a minus or a space."""
    return of_replacements((_side(hunk, "-"), _side(hunk, "+")) for hunk in hunks)


def attach(facts: Iterable[Fact], written: Written | None) -> list[Fact]:
    """Return a call's facts, with these lines in place of those that its edit had."""
    return [
        fact.model_copy(update={"written": written}) if isinstance(fact, FileChanged) else fact
        for fact in facts
    ]


def _side(hunk: Sequence[str], sign: str) -> str:
    return "\n".join(line[1:] for line in hunk if line.startswith((sign, " ")))


def _hunks(old: str, new: str) -> Iterator[Hunk]:
    if max(len(old), len(new)) > _MAX_CHARS:
        return
    old_hashes = [line.hash for line in line_digests.lines_in(old)]
    new_lines = line_digests.lines_in(new)[:MAX_LINES]
    new_hashes = [line.hash for line in new_lines]
    for start, end in _added_runs(old_hashes, new_hashes):
        statements = line_digests.statements_in(new_lines[start:end])
        yield Hunk(
            before=new_hashes[max(start - NEIGHBOURS, 0) : start],
            added=new_hashes[start:end],
            after=new_hashes[end : end + NEIGHBOURS],
            statements=[statement.hash for statement in statements],
        )


def _added_runs(old: Sequence[int], new: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each run of added lines."""
    if len(old) * len(new) <= _MAX_PAIRS_OF_LINES:
        matcher = SequenceMatcher(None, old, new, autojunk=False)
        for change, _, _, start, end in matcher.get_opcodes():
            if change in ("insert", "replace"):
                yield start, end
        return
    # In a long text, a line counts as added only if the old text had it nowhere.
    old_lines = set(old)
    for is_old, run in groupby(range(len(new)), key=lambda position: new[position] in old_lines):
        if not is_old:
            positions = list(run)
            yield positions[0], positions[-1] + 1
