"""Read a conversation, and open whatever else a citation stands for."""

from datetime import datetime
from typing import NamedTuple

from starlette.responses import RedirectResponse, Response

from teamlore.common import facts, folding
from teamlore.common.json_types import JsonObject
from teamlore.errors import NotFound
from teamlore.evidence import edits
from teamlore.scopes.reach import PRIVATE_MARK
from teamlore_gateway.console.rendering import link
from teamlore_gateway.console.visit import Visit

_TURNS_SHOWN = 200
_TURNS_BEFORE_CITED = 20
_CHECKPOINTS_SHOWN = 5
_MAX_HITS = 10
_MAX_SEQ_DIGITS = 9
# The roles that are shown, by the value of `?show=`.
_ROLES = {"talk": ("user", "assistant"), "prompts": ("user",)}


class Step(NamedTuple):
    """One thing that a tool did."""

    seq: int
    text: str
    # The file of the repo that it changed, if any.
    path: str | None
    has_failed: bool


class Entry(NamedTuple):
    """What someone said, or a run of steps."""

    block: folding.Block
    role: str
    steps: list[Step]
    # What the agent asked, if this is a person's answer in a dialog.
    question: str | None
    # Set where the conversation moves to another branch.
    new_branch: str | None


def show(visit: Visit) -> Response:
    conversation = _find(visit)
    if conversation is None:
        return visit.show("missing.html", 404, reason="No such conversation is stored here.")
    arguments = visit.scope | {"sessionId": conversation["sessionId"]}
    cited = _turn_number(visit, "from")
    start = _turn_number(visit, "start") or _start_for(cited)
    turns = visit.page("list_events", _TURNS_SHOWN, **arguments, fromSeq=start)

    hits = None
    if query := visit.parameter("q"):
        hits = visit.call("search", **arguments, query=query, types=["evidence"], limit=_MAX_HITS)
    # A conversation that was never shared keeps its checkpoints in the private scope.
    if conversation["private"]:
        arguments["scope"] = "private"
    # The two lists are paged separately, so the second has its own cursor in the URL.
    checkpoints = visit.page("list_checkpoints", _CHECKPOINTS_SHOWN, "checkpoints", **arguments)
    return visit.show(
        "session.html",
        conversation=conversation,
        turns=turns.rows,
        entries=_entries(turns.rows, _ROLES.get(visit.parameter("show") or "")),
        cited=cited,
        earlier=_page_from(visit, start - _TURNS_SHOWN) if start > 1 else None,
        later=_page_from(visit, turns.rows[-1]["seq"] + 1) if turns.next else None,
        hits=hits,
        checkpoints=checkpoints,
    )


def _find(visit: Visit) -> JsonObject | None:
    session_id = visit.parameter("id")
    if session_id is None:
        return None
    try:
        resolved = visit.call("resolve_reference", **visit.scope, reference=session_id)
    except NotFound:
        return None
    conversation: JsonObject | None = resolved["conversation"]
    return conversation


def _turn_number(visit: Visit, name: str) -> int | None:
    text = visit.parameter(name) or ""
    if text.isdecimal() and len(text) <= _MAX_SEQ_DIGITS:
        return int(text)
    return None


def _start_for(cited: int | None) -> int:
    """Start at the first turn, unless the cited one would then be near the page's end."""
    if cited is None or cited <= _TURNS_SHOWN - _TURNS_BEFORE_CITED:
        return 1
    return cited - _TURNS_BEFORE_CITED


def _page_from(visit: Visit, start: int) -> str:
    return visit.here(**{"start": max(start, 1), "from": None, "cursor": None})


def _entries(turns: list[JsonObject], roles: tuple[str, ...] | None) -> list[Entry]:
    spoken = [_with_answer_as_prompt(turn) for turn in turns]
    shown = {turn["seq"]: turn for turn in spoken if roles is None or turn["role"] in roles}
    entries = []
    branch: str | None = None
    for block in folding.fold(map(_for_folding, shown.values()), keeps_whole=lambda seq: False):
        first = shown[block.first]
        steps = []
        if block.speaker is None:
            steps = [_step(shown[seq]) for seq in shown if block.first <= seq <= block.last]
        new_branch = first["branch"] if branch and first["branch"] != branch else None
        entries.append(Entry(block, first["role"], steps, first.get("question"), new_branch))
        branch = first["branch"] or branch
    return entries


def _with_answer_as_prompt(turn: JsonObject) -> JsonObject:
    """An answer in a dialog is stored as a tool's turn, though a person gave it."""
    fact = facts.fact_in(turn["metadata"])
    if not isinstance(fact, facts.Answered):
        return turn
    return turn | {"role": "user", "content": fact.answer, "question": fact.question}


def _for_folding(turn: JsonObject) -> folding.Turn:
    at = datetime.fromisoformat(turn["createdAt"])
    return folding.Turn(
        turn["seq"], turn["role"], turn["content"], turn["metadata"], turn["author"], at
    )


def _step(turn: JsonObject) -> Step:
    fact = facts.fact_in(turn["metadata"])
    has_failed = isinstance(fact, facts.CommandRun) and fact.outcome == "failed"
    return Step(turn["seq"], turn["content"], edits.edited_path(turn["metadata"]), has_failed)


def open_reference(visit: Visit) -> Response:
    """Lead to the turn or the memory that `?ref=` stands for, or show another kind of record."""
    scope = visit.parameter("scope")
    try:
        resolved = visit.call("resolve_reference", **visit.scope, reference=visit.parameter("ref"))
    except NotFound as error:
        return visit.show("missing.html", error.status, reason=error.message)

    if conversation := resolved["conversation"]:
        place = {"id": conversation["sessionId"], "from": (resolved["cited"] or {}).get("fromSeq")}
        return RedirectResponse(link("session", scope=scope, **place), 303)
    record = resolved["record"]
    labels = record["standing"].split(", ")
    if record["type"] != "memory" or "shared" in labels:
        return visit.show("record.html", record=record)
    if PRIVATE_MARK in labels:
        scope = f"private:{visit.scope['scopeKey']}"
    return RedirectResponse(link("memory", scope=scope, key=record["name"]), 303)
