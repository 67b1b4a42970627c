"""Choose which of an error's fixes to tell."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.lessons.fixes import commands, explanations
from teamlore.lessons.models import Fix

# Only this many of an error's newest fixes are weighed, so the cost does not grow with history.
FIXES_WEIGHED = 20


def newest(tx: Tx, scope_id: int, signature_digest: str) -> Sequence[Fix]:
    fixes = select(Fix).filter_by(scope_id=scope_id, signature_digest=signature_digest)
    return tx.scalars(fixes.order_by(Fix.at.desc()).limit(FIXES_WEIGHED)).all()


def best(fixes: Sequence[Fix], command: str) -> Fix | None:
    """Choose the most telling fix, and of equal ones the newest. `command` is what just failed."""
    fitting = [fix for fix in fixes if _fits(fix, command)]
    repeats = Counter(method_of(fix) for fix in fitting)

    def merit(fix: Fix) -> tuple[object, ...]:
        is_clear = fix.is_explained or not fix.is_edit
        is_bare_edit = fix.is_edit and fix.explanation is None
        is_same_program = commands.share_a_program(fix.command, command)
        generality = -len(local_names(fix))
        repeated = repeats[method_of(fix)]
        return (is_clear, repeated, not is_bare_edit, generality, is_same_program, fix.at, fix.seq)

    chosen = max(fitting, key=merit, default=None)
    if chosen and chosen.is_edit and chosen.explanation is None:
        # Files are all that it could name, and they are no help if they differ each time.
        edits = [fix for fix in fitting if fix.is_edit]
        if any(set(fix.files).isdisjoint(chosen.files) for fix in edits):
            return None
    return chosen


def local_names(fix: Fix) -> list[str]:
    if not fix.is_edit or fix.explanation is None:
        return []
    return explanations.local_names(fix.explanation, fix.signature)


def method_of(fix: Fix) -> tuple[str, ...]:
    """Return what two fixes have in common if they were made in the same way."""
    if fix.is_edit:
        return ("edit",)
    if fix.replacement:
        old_words = fix.command.split()
        new_words = fix.replacement.split()
        changed = set(old_words) ^ set(new_words)
        # Not the arguments, which differ each time.
        flags = {word for word in changed if word.startswith("-")}
        return ("replacement", old_words[0], new_words[0], *sorted(flags))
    return ("commands", *fix.remedies)


def _fits(fix: Fix, command: str) -> bool:
    """Another way to write one program's command says nothing about another program."""
    return fix.replacement is None or not command or commands.share_a_program(fix.command, command)
