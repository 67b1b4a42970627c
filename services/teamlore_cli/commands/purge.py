"""`teamlore purge`."""

import getpass
import sys
from typing import Annotated, TypedDict

import typer

from teamlore import InvalidRequest
from teamlore.common import leaked_text
from teamlore.common.leaked_text import LeakedText
from teamlore.common.text import counted
from teamlore_cli import erasing, output
from teamlore_cli.client import CommandClient
from teamlore_cli.erasing import Erasure, PurgeResult, Yes
from teamlore_cli.options import AsJson, Repo, Shared, chosen_scope

_NOT_COUNTED = "It also reaches people's private and local scopes, which are not counted here."
_STAYS_OF_TEXT = (
    "Ids and the names of people and repos stay. So do backups, and copies on other machines, "
    "so replace a leaked secret all the same."
)
_STAYS_OF_PERSON = """These stay:
  - reviewed memory, and their name on it
  - the audit log, the record of spending, and what `ingest --git` read
  - each turn's id, author, branch and time, without the text
  - what other people's conversations quote, and backups"""


class TextResult(Erasure, TypedDict):
    otherRows: int
    scopeKeys: list[str]


class PersonResult(PurgeResult, TypedDict):
    revokedTokens: int


def purge(
    session: Annotated[str | None, typer.Option(metavar="ID", help="Such as codex:ID.")] = None,
    memory: Annotated[str | None, typer.Option(metavar="KEY", help="With its history.")] = None,
    everything: Annotated[bool, typer.Option("--scope", help="All that the repo holds.")] = False,
    text: Annotated[
        bool,
        typer.Option("--text", help="One string, in every repo. Read from a prompt or a pipe."),
    ] = False,
    person: Annotated[
        str | None, typer.Option(metavar="NAME", help="All of someone who left, in every repo.")
    ] = None,
    repo: Repo = None,
    shared: Shared = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase a session, a memory, a scope, a string or a person, after showing what would go."""
    targets = [target for target in (session, memory, everything, text, person) if target]
    if len(targets) != 1:
        raise InvalidRequest(
            "Give one of --session ID, --memory KEY, --scope, --text and --person NAME."
        )
    if (text or person) and (repo or shared):
        raise InvalidRequest("--text and --person reach every repo. Leave out --repo and --shared.")

    run = _Run(yes=yes, as_json=as_json)
    if text:
        run.purge_text(_read_leaked_text())
    elif person:
        run.purge_person(person)
    elif session:
        run.purge_in_scope("purge_session", chosen_scope(repo, shared) | {"sessionId": session})
    elif memory:
        run.purge_in_scope("purge_memory", chosen_scope(repo, shared) | {"key": memory})
    else:
        run.purge_in_scope("purge_scope", chosen_scope(repo, shared))


class _Run:
    """Each purge starts with a dry run, to show what would be erased."""

    def __init__(self, *, yes: bool, as_json: bool) -> None:
        self._client = CommandClient(timeout=erasing.TIMEOUT_SECONDS)
        self._yes = yes
        self._as_json = as_json

    def purge_in_scope(self, operation: str, arguments: dict[str, str]) -> None:
        preview: PurgeResult = self._client.call(operation, arguments, dryRun=True)
        scope_name = arguments.get("scopeKey", "the shared scope")
        self._say(f"In {scope_name} this erases {erasing.counts_in(preview)}.")
        self._say_flagged(preview)
        if not self._yes and erasing.can_ask(self._as_json):
            # What it would leave bears on the answer.
            for warning in preview["warnings"]:
                self._say(warning)
        self._finish(operation, arguments, preview)

    def purge_text(self, text: str) -> None:
        arguments = {"leakedText": text}
        preview: TextResult = self._client.call("purge_text", arguments, dryRun=True)
        if preview["scopeKeys"]:
            repos = ", ".join(preview["scopeKeys"])
            others = counted(preview["otherRows"], "other record")
            self._say(f"In {repos}, the string is in {erasing.counts_in(preview)}, and {others}.")
        else:
            self._say("The string is in nothing that you can read.")
        self._say(f"This puts {leaked_text.MARKER} in its place, and does so in later uploads too.")
        self._say("This machine will not send the string to another gateway either.")
        self._say(_NOT_COUNTED)
        self._say(_STAYS_OF_TEXT)
        self._finish("purge_text", arguments, preview, LeakedText(leaked_text.spellings(text)))

    def purge_person(self, name: str) -> None:
        arguments = {"name": name}
        preview: PersonResult = self._client.call("purge_person", arguments, dryRun=True)
        tokens = counted(preview["revokedTokens"], "token")
        self._say(f"Of {name}, this erases {erasing.counts_in(preview)}, and revokes {tokens}.")
        self._say("It also empties their private and local scopes, which are not counted here.")
        self._say_flagged(preview)
        self._say(_STAYS_OF_PERSON)
        self._finish("purge_person", arguments, preview)

    def _finish(
        self,
        operation: str,
        arguments: dict[str, str],
        result: Erasure,
        leaked: LeakedText | None = None,
    ) -> None:
        # Imported here, because it loads every agent's reader.
        from teamlore_cli.capture import forgetting

        if self._yes or erasing.is_confirmed(self._as_json):
            result = self._client.call(operation, arguments, dryRun=False)
            if leaked:
                forgetting.wipe_text(leaked)
            forgetting.drop_caches()
        erasing.report(result, "Erased.", self._as_json)

    def _say_flagged(self, preview: PurgeResult) -> None:
        if preview["flaggedMemoryKeys"]:
            keys = ", ".join(preview["flaggedMemoryKeys"])
            self._say(f"These reviewed memories cite it. They stay, flagged for review: {keys}")

    def _say(self, line: str) -> None:
        if not self._as_json:
            output.say(line)


def _read_leaked_text() -> str:
    """Read the string from a prompt or a pipe, so that it stays out of the shell's history."""
    if sys.stdin.isatty():
        return leaked_text.checked(getpass.getpass("The string to erase (it is not shown): "))
    try:
        return leaked_text.checked(sys.stdin.buffer.read().decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InvalidRequest("Standard input is not UTF-8.") from None
