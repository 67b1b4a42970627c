"""`teamlore share`."""

from typing import Annotated

import typer

from teamlore import InvalidRequest
from teamlore.common.text import counted, one_line
from teamlore_cli import output
from teamlore_cli.capture.control import marks
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, Repo, chosen_repo
from teamlore_cli.replies import Conversation

_TITLE_CHARS = 80


def share(
    session: Annotated[str, typer.Argument(help="As `teamlore sessions` lists it.")],
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Let the team read one of your private conversations, and learn from it."""
    client = CommandClient()
    repo_key = chosen_repo(repo)
    resolved = client.call("resolve_reference", scopeKey=repo_key, reference=session)
    conversation: Conversation | None = resolved["conversation"]
    if conversation is None or resolved["cited"]:
        raise InvalidRequest("Name a whole conversation. `teamlore sessions` lists them.")

    result = client.call("share_session", scopeKey=repo_key, sessionId=conversation["sessionId"])
    marks.note_shared(conversation["sessionId"])
    if as_json:
        output.print_json(result)
        return
    title = one_line(conversation["title"], _TITLE_CHARS)
    output.say(f'Shared {counted(result["added"], "turn")} of "{title}" with {repo_key}.')
    output.say("If the conversation goes on, its later turns are shared too.")
