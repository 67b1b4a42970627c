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
        return (
            fix.is_explained or not fix.is_edit,
            repeats[method_of(fix)],
            fix.explanation is not None or not fix.is_edit,
            # To turn a rule off is right only in some places.
            not _suppresses(fix),
            -len(local_names(fix)),
            commands.share_a_program(fix.command, command),
            fix.at,
        )

    chosen = max(fitting, key=merit, default=None)
    if chosen and chosen.is_edit and chosen.explanation is None:
        # Files are all that it could name, and they are no help if they differ each time.
        edits = [fix for fix in fitting if fix.is_edit]
        if any(set(fix.files).isdisjoint(chosen.files) for fix in edits):
            return None
    return chosen


def other_way(fixes: Sequence[Fix], chosen: Fix) -> Fix | None:
    """Find a fix that turned a rule off, if the chosen one obeys it, and the other way round."""
    if not chosen.is_edit:
        return None
    explained = [fix for fix in fixes if fix.is_edit and fix.explanation]
    return best([fix for fix in explained if _suppresses(fix) != _suppresses(chosen)], "")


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


def _suppresses(fix: Fix) -> bool:
    return explanations.suppresses(fix.explanation or "")


def _fits(fix: Fix, command: str) -> bool:
    """Another way to write one program's command says nothing about another program."""
    return fix.replacement is None or not command or commands.share_a_program(fix.command, command)
