"""Apply a repo's list of what is never captured to one turn."""

from dataclasses import replace

from teamlore.common import facts
from teamlore_cli.capture.control.exclusions import Exclusions
from teamlore_cli.capture.transcripts.turns import Turn


def apply(exclusions: Exclusions, turn: Turn) -> Turn | None:
    """Return the turn without the listed texts, or None if it is a fact about a listed file."""
    if not exclusions:
        return turn
    fact = facts.fact_in(turn.metadata)
    if isinstance(fact, facts.FileChanged):
        if exclusions.has_file(fact.path):
            return None
        # Its path is known to count from the root, which `clean` cannot know of a word.
        return replace(turn, branch=exclusions.clean_branch(turn.branch))

    is_in_listed_folder = exclusions.has_file(turn.metadata.get("folder", ""))
    is_command = isinstance(fact, facts.CommandRun)
    if is_command and (is_in_listed_folder or exclusions.are_named_in(turn.content)):
        return None
    metadata = dict(turn.metadata)
    if is_in_listed_folder:
        metadata.pop("folder", None)
        metadata.pop("package", None)
    return replace(
        turn,
        content=exclusions.clean(turn.content),
        metadata=exclusions.clean_all(metadata),
        branch=exclusions.clean_branch(turn.branch),
    )
