"""What Codex adds to a person's messages."""

from teamlore_cli.capture.transcripts.markup import PromptMarkup

_IDE_CONTEXT_HEADINGS = ("# Context from my IDE setup:", "# Files mentioned by the user:")
_IDE_REQUEST_HEADING = "## My request for Codex:"


def _unwrap(text: str) -> str | None:
    if not text.startswith(_IDE_CONTEXT_HEADINGS):
        return None
    _, _, request = text.partition(_IDE_REQUEST_HEADING)
    return request.strip()


MARKUP = PromptMarkup(
    injected_tags=(
        "environment_context",
        "user_instructions",
        "skill",
        "user_shell_command",
        "turn_aborted",
        "subagent_notification",
        "hook_prompt",
    ),
    injected_openings=("# AGENTS.md instructions",),
    unwrap=_unwrap,
)
