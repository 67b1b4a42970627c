"""`teamlore forget`."""

import re
from typing import Annotated, TypedDict

import typer

from teamlore import InvalidRequest, NotFound, Unavailable
from teamlore.common.agent_names import agent_of_session
from teamlore.common.text import counted, one_line
from teamlore_cli import erasing, output
from teamlore_cli.client import CommandClient
from teamlore_cli.erasing import PurgeResult, Yes
from teamlore_cli.options import AsJson, Repo, chosen_repo

_WITH_UUID = re.compile(r"\w+:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TITLE_CHARS = 100
_WHAT_STAYS = """These stay:
  - its id, and each turn's id, author, branch and time, without the text
  - what other conversations say too, and memories that were written without citing it
  - the agent's own transcript, backups, and briefings that teammates have already had"""


class Forgotten(PurgeResult, TypedDict):
    sessionId: str
    author: str
    title: str | None
    scopeKeys: list[str]
    erasedReviewedKeys: list[str]


def forget(
    session: Annotated[
        list[str], typer.Argument(metavar="SESSION", help="As `teamlore sessions` lists it.")
    ],
    repo: Repo = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase a conversation of yours, and all that came from it, after showing what would go."""
    # Imported here, because it loads every agent's reader.
    from teamlore_cli.capture import forgetting

    client = CommandClient(timeout=erasing.TIMEOUT_SECONDS)
    scope = {"scopeKey": chosen_repo(repo)}
    reference = " ".join(session).strip()
    try:
        result = _preview(client, scope, reference)
    except Unavailable as error:
        raise _without_gateway(error, reference, yes=yes) from None

    session_id = result["sessionId"]
    if not as_json:
        _say_what_goes(result, waiting=forgetting.count_waiting(session_id))
    if yes or erasing.is_confirmed(as_json):
        unsent = forgetting.wipe_conversation(session_id)
        result = client.call("forget_session", scope, sessionId=session_id, unsentTurns=unsent)
        forgetting.drop_caches()
    erasing.report(result, "Forgotten. No later upload brings it back.", as_json)


def _preview(client: CommandClient, scope: dict[str, str], reference: str) -> Forgotten:
    try:
        preview: Forgotten = client.call("forget_session", scope, sessionId=reference, dryRun=True)
    except NotFound as error:
        session_id = _id_on_this_machine(reference)
        if error.code != "session_not_found" or session_id is None:
            raise
        preview = client.call(
            "forget_session", scope, sessionId=session_id, unsentTurns={}, dryRun=True
        )
    return preview


def _id_on_this_machine(reference: str) -> str | None:
    """Give the whole id of a conversation that may not be uploaded yet."""
    from teamlore_cli.capture import forgetting

    if agent_of_session(reference) and _WITH_UUID.fullmatch(reference):
        return reference
    matches = forgetting.sessions_named(reference)
    if len(matches) > 1:
        message = f"{reference!r} could mean any of {', '.join(matches)}. Give more of the id."
        raise InvalidRequest(message, code="ambiguous_reference")
    return matches[0] if matches else None


def _without_gateway(error: Unavailable, reference: str, *, yes: bool) -> Unavailable:
    """Wipe this machine if that is confirmed, so that nothing more is sent. Return the error."""
    from teamlore_cli.capture import forgetting

    session_id = _id_on_this_machine(reference)
    if session_id is None:
        return error
    if not yes:
        advice = "Pass --yes to wipe what waits on this machine, before it is sent."
        return Unavailable(f"{error.message} {advice}", code=error.code)
    forgetting.wipe_conversation(session_id)
    forgetting.drop_caches()
    advice = (
        "This machine is wiped, but the gateway may hold some of the conversation. "
        f"When it is back, run `teamlore forget {session_id}` again."
    )
    return Unavailable(f"{error.message} {advice}", code=error.code)


def _say_what_goes(preview: Forgotten, waiting: int) -> None:
    name = preview["sessionId"]
    if preview["title"]:
        output.say(one_line(preview["title"], _TITLE_CHARS))
    if preview["scopeKeys"]:
        repos = " and ".join(preview["scopeKeys"])
        output.say(f"{preview['author']} began {name}, in {repos}.")
        output.say(f"This erases {erasing.counts_in(preview)}.")
    else:
        output.say(f"The gateway has none of {name}, and will refuse it from now on.")
    if waiting:
        output.say(f"It drops {counted(waiting, 'upload')} waiting on this machine.")
    if preview["erasedReviewedKeys"]:
        output.say("These reviewed memories came from it, and go too:")
    for key in preview["erasedReviewedKeys"]:
        is_rolled_back = key in preview["flaggedMemoryKeys"]
        remark = " (its earlier version comes back, for review)" if is_rolled_back else ""
        output.say(f"  - {key}{remark}")
    output.say(_WHAT_STAYS)
