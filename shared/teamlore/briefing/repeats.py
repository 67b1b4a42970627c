"""Say a rule once, when it is both a conversation's decision and a memory."""

from collections.abc import Sequence
from dataclasses import replace

from teamlore.briefing.layout import Entry, Section
from teamlore.checkpoints.rules.notes import QUOTE_LABEL


def without_remembered_decisions(sections: Sequence[Section]) -> list[Section]:
    """Keep the memory, since it says how far it is trusted, and give it the decision's rank."""
    entries = [entry for section in sections for entry in section.entries]
    memories = [entry for entry in entries if entry.memory_id]
    # By the id of an entry: what takes its place, or None if nothing does.
    changes: dict[int, Entry | None] = {}
    for decision in entries:
        if not decision.text.startswith(QUOTE_LABEL):
            continue
        rule = decision.text.removeprefix(QUOTE_LABEL).casefold()
        for memory in memories:
            if rule in memory.text.casefold():
                changes[id(decision)] = None
                changes[id(memory)] = replace(memory, rank=min(memory.rank, decision.rank))

    changed = []
    for section in sections:
        kept = [changes.get(id(entry), entry) for entry in section.entries]
        changed.append(replace(section, entries=list(filter(None, kept))))
    return changed
