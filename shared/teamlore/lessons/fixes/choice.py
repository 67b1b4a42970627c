"""Choose which of an error's fixes to tell."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.lessons.fixes import commands
from teamlore.lessons.models import Fix

# Only this many of an error's newest fixes are weighed, so the cost does not grow with history.
FIXES_WEIGHED = 20


def newest(tx: Tx, scope_id: int, signature_digest: str) -> Sequence[Fix]:
    fixes = select(Fix).filter_by(scope_id=scope_id, signature_digest=signature_digest)
    return tx.scalars(fixes.order_by(Fix.at.desc()).limit(FIXES_WEIGHED)).all()


def best(fixes: Sequence[Fix], command: str | None = None) -> Fix | None:
    """Choose the most telling fix, and of equal ones the newest. `command` is what just failed."""
    fitting = [fix for fix in fixes if command is None or _fits(fix, command)]
    repeats = Counter(method_of(fix) for fix in fitting)

    def merit(fix: Fix) -> tuple[object, ...]:
        is_clear = fix.is_explained or not fix.is_edit
        return (is_clear, repeats[method_of(fix)], fix.explanation is not None, fix.at, fix.seq)

    return max(fitting, key=merit, default=None)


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
