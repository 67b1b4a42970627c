"""Check a lesson that a model wrote against the paragraphs that it cites."""

import re
from collections.abc import Sequence

from teamlore.common.tokens import terms
from teamlore.lessons.filtering import Kept
from teamlore.lessons.likeness import terms_of
from teamlore.lessons.paragraphs import Voice

# A lesson is reworded to stand alone, so many of its words are the judge's own.
_MIN_SHARE_OF_WORDS = 0.4
# A person's aside needs the most rewording.
_MIN_SHARE_OF_A_PERSONS_WORDS = 0.25
_CODE = re.compile(r"`([^`]+)`")
_NAME = re.compile(r"[^\W\d_]{3,}")


def is_supported(text: str, sources: Sequence[Kept], batch_text: str) -> bool:
    """Say whether the sources have enough of a lesson's words, and it names nothing made up."""
    said = " ".join(source.with_context for source in sources)
    claimed = terms_of(text)
    is_from_a_person = any(source.voice == Voice.PERSON for source in sources)
    min_share = _MIN_SHARE_OF_A_PERSONS_WORDS if is_from_a_person else _MIN_SHARE_OF_WORDS
    if not claimed or len(claimed & set(terms(said))) < min_share * len(claimed):
        return False
    # A name may come from a paragraph that the judge read and did not cite.
    readable = batch_text.lower()
    names = _NAME.findall(" ".join(_CODE.findall(text)))
    return all(name.lower() in readable for name in names)
