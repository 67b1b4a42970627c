"""Tell what a person typed from what Gemini CLI, or a hook, wrote in their name."""

import re

from teamlore.common.text import storable
from teamlore_cli.agents.gemini_cli.state import GeminiState
from teamlore_cli.capture.transcripts.markup import PromptMarkup, text_in_tag
from teamlore_cli.capture.transcripts.records import Record, as_objects, as_text
from teamlore_cli.capture.transcripts.state import text_key
from teamlore_cli.capture.transcripts.typed_text import typed_text

# What a person types while the agent works is sent with the next tool results, after this heading.
_STEERING = "User steering update:\n<user_input>"
# What Gemini CLI sends when the model stops too early.
_NUDGES = ("Please continue.", "System: Please continue.")
# After this come the contents of the files that a prompt names with `@`.
_ATTACHMENTS = "--- Content from referenced"
_BRIEFING_BEFORE_PROMPT = re.compile(r"<hook_context>[^<]*</hook_context>\n\n")


def _unwrap(text: str) -> str | None:
    if text.startswith(_STEERING):
        return text_in_tag(text, "user_input")
    return None


MARKUP = PromptMarkup(
    injected_tags=("session_context", "hook_context", "state_snapshot"),
    injected_openings=(
        "[System: You ",
        "System: Potential loop detected.",
        "### [System Note: ",
        "User has manually exited Plan Mode.",
        "- **Workspace Directories:**",
        "Here is the user's editor context as a JSON object.",
        "Here is a summary of changes in the user's editor context,",
    ),
    unwrap=_unwrap,
)


def text_of(content: object) -> str:
    """Return a message's text, without attached files and without tools' results."""
    if isinstance(content, str):
        texts = [content]
    else:
        parts = as_objects(content)
        texts = [as_text(part.get("text")) for part in parts]
        if any("functionResponse" in part for part in parts):
            texts = [text for text in texts if text.startswith(_STEERING)]
    own_text, _, _ = "\n".join(texts).partition(_ATTACHMENTS)
    return storable(own_text)


def request_in(message: Record, state: GeminiState) -> str:
    """Return what the person typed in a `user` message, or "" if they typed none of it."""
    sent = typed_text([text_of(message["content"])])
    if not sent or sent in _NUDGES or text_key(sent) == state.hook_feedback:
        return ""
    # This is what was typed, if that differs from what was sent, as for a custom command.
    shown = typed_text([text_of(message.get("displayContent"))])
    if shown.startswith("/"):
        return shown
    # When a hook makes the agent go on, the hook's reason is sent and the last request is shown.
    if shown != sent and text_key(shown) == state.last_request:
        return ""
    return shown or sent


def is_from_script(text: str) -> bool:
    """Say whether a prompt shows that it was given with `-p`. Only one with a briefing can.

    In an interactive conversation, the briefing is a message of its own.
    """
    return bool(_BRIEFING_BEFORE_PROMPT.match(text))
