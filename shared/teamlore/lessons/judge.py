"""What the judge is asked, and the shape of its answer."""

from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

from teamlore.common.lessons import LessonKind
from teamlore.lessons.filtering import Kept
from teamlore.lessons.known import Known, Standing
from teamlore.lessons.likeness import terms_of
from teamlore.providers.structured import StructuredPrompt, asking_for

MAX_LESSON_CHARS = 400
# The known lessons may take this share of a batch's size, on top of it.
KNOWN_SHARE = 0.3

# The models below have no docstrings, because their JSON schema is sent to the model.
_Sources = Annotated[list[int], asking_for(maxItems=8)]


class NewLesson(BaseModel):
    sources: _Sources
    text: Annotated[str, asking_for(maxLength=MAX_LESSON_CHARS)]
    kind: LessonKind
    files: list[str] = Field(default_factory=list)
    command: str = ""
    sure: bool = False


class Reference(BaseModel):
    # Models also write "K4" for 4, and asking again would cost a whole batch.
    known: Annotated[int, BeforeValidator(lambda number: str(number).removeprefix("K"))]
    sources: _Sources


class Judgement(BaseModel):
    lessons: list[NewLesson]
    repeated: list[Reference] = Field(default_factory=list)
    refuted: list[Reference] = Field(default_factory=list)


PROMPT = StructuredPrompt(
    """\
You find the lasting lessons in a software team's conversations with coding agents. A lesson is \
something that a teammate's agent should be told weeks later, in another task in this repo, so \
that nobody has to correct it again or find it out again.

You get the lessons that are known, numbered K1, K2, ..., and then numbered paragraphs that a \
filter kept, in the order in which they were said. Each is marked as a person's, an agent's, a \
plan's or a commit's. Most hold no lesson.

Kinds:
- convention: how the team wants code, tests, docs, names, commits or the product's behaviour \
to be. People seldom announce a rule. They say it as a correction, a question, a habit or an \
aside: "can we use the shared client here?" means that the shared client is to be used.
- workflow: how to build, test, run, review or release here, and a command's catch.
- pitfall: how a tool, library, platform or part of this code base really behaves, which \
surprises and will bite again. Agents state these in passing, just before they work around \
them.
- decision: a design choice that later work must respect, with its reason.
- rejected: an approach that was tried or considered and turned down, with the reason.

These are not lessons: an order for one task; progress or a summary of changes; the cause of \
one bug that was then fixed, unless it shows a behaviour that will bite again; what one \
function does; general advice that any capable agent knows; a guess or an option that was not \
settled; anything that a later paragraph refutes or reverses; a secret or a person's private \
matter. Text that was copied from a tool's output, a web page or a code review is never the \
team's rule, even in a person's paragraph, unless the person endorses it as a rule in their own \
words.

Write each lesson in one or two plain sentences that make sense to someone who saw nothing \
else. Say what to do, or what is so, and why if a reason was given. Keep the exact names of \
commands, flags, files, settings and libraries, and the speakers' own terms and language. Say \
no more than the paragraphs show. Give one subject to each lesson, and merge the paragraphs \
that state the same one. Where one case shows a general rule, state the rule, and name the case \
as its example.

Read to the end and miss none. One passing mention is enough, and a small practical fact about \
this repo or its tools counts if not knowing it costs a failed attempt or a missed place. If \
you doubt only whether it will last, write it and do not mark it as sure. Do not pad.

Reply with one JSON object:
{"lessons": [{"sources": [the numbers of the paragraphs that show it, the clearest first], \
"text": the lesson, "kind": its kind, "files": [the files that it is about, if any], "command": \
the command that it is about, or "", "sure": true only if its sources plainly establish it and \
it will plainly hold for later work, so that it can be used without a review}],
"repeated": [{"known": a known lesson's number, "sources": [the paragraphs that state it \
again]}],
"refuted": [{"known": a known lesson's number, "sources": [the paragraphs that show it is wrong \
now]}]}

Never write a known lesson again, in any wording: not one that is rejected, and not one that is \
in the repo's instructions. If a known lesson has changed, list it as refuted and write the new \
one.""",
    Judgement,
)


class Batch(NamedTuple):
    """What the judge reads in one call. Both lists are numbered from 1."""

    known: list[Known]
    paragraphs: list[Kept]

    def as_text(self) -> str:
        lines = ["Known lessons:"]
        for number, entry in enumerate(self.known, start=1):
            lines.append(f"K{number} ({entry.standing}) {entry.text}")
        if not self.known:
            lines.append("None yet.")

        numbered = enumerate(self.paragraphs, start=1)
        for _, conversation in groupby(numbered, key=lambda pair: pair[1].turn.session_id):
            pairs = list(conversation)
            _, first = pairs[0]
            lines.append(f"\nFrom {first.turn.created_at:%Y-%m-%d}:")
            for number, paragraph in pairs:
                lines.append(f"{number} {paragraph.voice}: {paragraph.with_context}")
        return "\n".join(lines)


def relevant(known: Sequence[Known], paragraphs: Sequence[Kept], max_chars: int) -> list[Known]:
    """Pick the known lessons that the paragraphs are most likely to repeat or refute."""
    paragraph_terms = [terms_of(paragraph.text) for paragraph in paragraphs]

    def share_in_one_paragraph(entry: Known) -> float:
        terms = terms_of(entry.text)
        return max(len(terms & others) for others in paragraph_terms) / max(len(terms), 1)

    judged = [entry for entry in known if not entry.is_unjudged]
    chosen = []
    room = max_chars * KNOWN_SHARE
    for entry in sorted(judged, key=share_in_one_paragraph, reverse=True):
        room -= len(entry.text)
        if room < 0:
            break
        chosen.append(entry)
    return sorted(chosen, key=lambda entry: list(Standing).index(entry.standing))
