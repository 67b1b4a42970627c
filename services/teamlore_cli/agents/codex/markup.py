"""What Codex adds to a person's messages, and to the model's replies."""

import re

from teamlore_cli.capture.transcripts.markup import PromptMarkup, text_in_tag
from teamlore_cli.capture.transcripts.records import as_objects, as_text, parse_embedded_json

ANSWERS_TAG = "send_user_message_question_reply"

# The app and the IDE extension put sections of context first, and this heading before the request.
_REQUEST_HEADING = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
# New sections appear often, so any first line like `# Chrome tabs:` or `<some-context>` counts.
_CONTEXT_OPENING = re.compile(r"##? [^\n]*:\r?$|<[a-z-]+context\b|## My request", re.MULTILINE)
# These are known to be Codex's, even if no request follows them.
_CONTEXT_HEADINGS = (
    "# Context from my IDE setup:",
    "# Files mentioned by the user:",
    "# Files pasted by the user:",
    "The attached pasted text file(s) contain the user's request.",
)
# What the person wrote about a line of a diff or a part of a page. The next heading ends it.
_COMMENT = re.compile(r"^Comment:\s(.*?)(?=^##? |\Z)", re.MULTILINE | re.DOTALL)
_COMMENT_HEADINGS = ("# Diff comments:", "# Browser comments:")
# The blocks that stand before and after an image.
_IMAGE_LABEL = re.compile(
    r"<image(?: name=[^\n]*)?>|</image>|The next image shows (?>.*? Comment \d).*"
)


def without_citations(reply: str) -> str:
    """Remove the sources that the model lists for Codex's own memory, which nobody is shown."""
    before, _, after = _cut_out(reply, "oai-mem-citation")
    return before + after


def split_proposed_plan(reply: str) -> tuple[str, str]:
    """Return the plan that a reply proposes, which may be "", and then the rest of the reply."""
    before, plan, after = _cut_out(reply, "proposed_plan")
    return plan, before + after


def _cut_out(text: str, tag: str) -> tuple[str, str, str]:
    """Return what stands before, inside and after a block. Its tag ends a line."""
    before, _, rest = text.partition(f"<{tag}>\n")
    inside, _, after = rest.partition(f"</{tag}>")
    return before, inside, after


def _unwrap(text: str) -> str | None:
    if _IMAGE_LABEL.fullmatch(text):
        return ""
    headings = list(_REQUEST_HEADING.finditer(text))
    if headings and (_CONTEXT_OPENING.match(text) or text.startswith(_CONTEXT_HEADINGS)):
        # The context can quote an earlier request, so the last heading is the one that counts.
        context = text[: headings[-1].start()]
        request = text[headings[-1].end() :]
        return "\n".join([*_comments_in(context), request.strip()]).strip()
    if text.startswith(_CONTEXT_HEADINGS):
        return ""
    return None


def _comments_in(context: str) -> list[str]:
    """Return what the person wrote beside a diff, a page, or a passage of an earlier reply."""
    comments = []
    if any(heading in context for heading in _COMMENT_HEADINGS):
        comments += _COMMENT.findall(context)
    annotations = parse_embedded_json(text_in_tag(context, "response-annotations"))
    for annotation in as_objects(annotations):
        comments.append(as_text(annotation.get("annotation")))
    return [comment.strip() for comment in comments if comment.strip()]


MARKUP = PromptMarkup(
    injected_tags=(
        "environment_context",
        "user_instructions",
        "skill",
        "user_shell_command",
        "user_action",
        "turn_aborted",
        "subagent_notification",
        "agent_message_board_notification",
        "hook_prompt",
        "codex_internal_context",
        "goal_context",
        "codex_delegation",
        "recommended_plugins",
        "in-app-browser-context",
        "external_codex_apps_open_page",
        ANSWERS_TAG,
    ),
    injected_openings=("# AGENTS.md instructions", "<heartbeat>\n"),
    unwrap=_unwrap,
)
