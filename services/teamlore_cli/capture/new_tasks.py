"""Tell a prompt that sets a task from one that only lets the agent go on."""

import re

# What an agent sends itself, such as `<task-notification>` when a background task has ended.
_NOTICE = re.compile(r"\s*<\w+[-_](?:notification|message)\b")
_WORD = re.compile(r"[\w']+")
_WORDS_OF_ASSENT = frozenset(
    """
    yes yeah yep yup no nope ok okay sure fine right agreed lgtm please thanks thank you thx
    good great perfect nice cool awesome sounds looks that that's this it works all both option
    go on ahead for do proceed continue carry keep going resume try again retry next
    let's lets and then now so hi hello hey
    """.split()
)


def sets_a_task(prompt: str) -> bool:
    if _NOTICE.match(prompt):
        return False
    words = (match[0].lower() for match in _WORD.finditer(prompt.replace("’", "'")))
    return not all(_is_assent(word) for word in words)


def _is_assent(word: str) -> bool:
    is_choice = len(word) == 1 and word.isascii()
    return is_choice or word in _WORDS_OF_ASSENT
