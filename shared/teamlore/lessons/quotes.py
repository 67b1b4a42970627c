"""Quote the part of a long turn that a lesson comes from."""

from teamlore.common.tokens import query_terms, terms

_CUT = "[…] "


def from_telling_line(turn_text: str, lesson_text: str) -> str:
    """Drop what comes before the line that shares the most words with the lesson."""
    lesson_terms = set(query_terms(lesson_text))
    lines = turn_text.splitlines(keepends=True)
    shared = [len(lesson_terms.intersection(terms(line))) for line in lines]
    if not any(shared):
        return turn_text
    start = shared.index(max(shared))
    return _CUT + "".join(lines[start:]) if start else turn_text
