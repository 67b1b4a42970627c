"""Read a reference in any of the forms that teamlore prints, as a person would paste it."""

import re
from typing import NamedTuple

from teamlore.common.event_log import LOG_SESSION
from teamlore.errors import InvalidRequest

# What surrounds a reference in a sentence. The ellipsis ends a name that was cut.
_AROUND = " \t\r\n[]()<>`'\"“”\u2018\u2019,;:.…"
_TURNS = re.compile(
    r"""
    (?P<name>.*?) (?: [ ]?\#[ ]? | [ ] )
    (?P<first>[0-9]{1,15})
    (?: \+ (?P<skipped_chars>[0-9]{1,9}) )?
    (?: (?P<dash>[-\u2013]) \#? (?P<last>[0-9]{1,15})? )?
    """,
    re.VERBOSE,
)
# What `recall` puts after a reference: who spoke, or how far to trust a memory.
_AFTER_CITATION = re.compile(
    r"(?<=[0-9]) (?:agent|user|plan|tool):?$| \((?:reviewed|asserted|derived)[a-z, ]*\):?$"
)
_TYPED_EVENT = re.compile(r"E(?P<seq>[0-9]{1,15})")
# The words that commands print before a name, and the kind of record that each announces.
_KIND_BY_LABEL = {
    "session": "conversation",
    "conversation": "conversation",
    "turn": "conversation",
    "user turn": "conversation",
    "assistant turn": "conversation",
    "tool turn": "conversation",
    "its": "conversation",
    "key": "memory",
    "memory": "memory",
    "lesson": "memory",
    "candidate": "proposal",
    "proposal": "proposal",
    "checkpoint": "checkpoint",
    "commit": "commit",
    "instruction file": "instructions",
}
_LABELLED = re.compile(rf"(?P<label>{'|'.join(_KIND_BY_LABEL)})(?: (?P<name>.*))?", re.I | re.A)


class Turns(NamedTuple):
    """`#12` is one turn, `#3-9` a range, and `#12-` all from there on."""

    first: int
    # None if the range is open.
    last: int | None
    # `#12+800-` starts that many characters into the turn.
    skipped_chars: int = 0

    @property
    def is_one(self) -> bool:
        return self.first == self.last

    def __str__(self) -> str:
        start = f"#{self.first}+{self.skipped_chars}" if self.skipped_chars else f"#{self.first}"
        return start if self.is_one else f"{start}-{self.last or ''}"


class Reference(NamedTuple):
    # An id or a key, or its start.
    name: str
    # Set if a label such as "commit" says what the name is.
    kind: str | None = None
    turns: Turns | None = None


def parse(text: str) -> Reference:
    bare = " ".join(_AFTER_CITATION.sub("", text).strip(_AROUND).split())
    if event := _TYPED_EVENT.fullmatch(bare):
        seq = int(event["seq"])
        return Reference(LOG_SESSION, turns=Turns(seq, seq))

    kind = None
    if (labelled := _LABELLED.fullmatch(bare)) and labelled["name"]:
        kind = _KIND_BY_LABEL[labelled["label"].lower()]
        bare = labelled["name"].strip(_AROUND)
    cited = _TURNS.fullmatch(bare)
    if cited is None or kind == "memory":
        return Reference(bare, kind)
    return Reference(cited["name"].strip(_AROUND), turns=_turns_in(cited))


def _turns_in(cited: re.Match[str]) -> Turns:
    first = int(cited["first"])
    skipped_chars = int(cited["skipped_chars"] or 0)
    if not cited["dash"]:
        return Turns(first, first, skipped_chars)
    last = int(cited["last"]) if cited["last"] else None
    if last is not None and last < first:
        raise InvalidRequest(f"#{first}-{last} runs backwards. Try #{last}-{first}.")
    return Turns(first, last, skipped_chars)
