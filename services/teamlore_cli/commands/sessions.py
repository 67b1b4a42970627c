"""`teamlore sessions` and `teamlore show`."""

import shlex
from itertools import islice, takewhile
from typing import Annotated, TypedDict

import typer

from teamlore import Client
from teamlore.common.text import counted, one_line
from teamlore_cli import options, output, paging, terminal
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, Repo, chosen_repo
from teamlore_cli.replies import Conversation, Turn
from teamlore_cli.wording import local_time, minute_of

_NAME_CHARS = 200
_PERSON_COLUMNS = 16
_BRANCH_COLUMNS = 24
_MIN_TITLE_COLUMNS = 30
# In a narrower terminal, the title needs the room of the branch and of the count of turns.
_WIDE_COLUMNS = 110


class _Span(TypedDict):
    fromSeq: int
    throughSeq: int


class _Record(TypedDict):
    type: str
    name: str
    standing: str
    author: str
    at: str
    text: str
    sources: list[str]


def sessions(
    repo: Repo = None,
    person: options.Person = None,
    file: options.EditedFile = None,
    branch: options.OnBranch = None,
    since: options.Since = None,
    until: options.Until = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="List at most this many.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List a repo's conversations, most recently active first."""
    repo_key = chosen_repo(repo)
    filters = options.history_filters(person, file, branch, since, until)
    # One more than the limit tells whether there are older ones.
    page_size = min(limit + 1, paging.MAX_PAGE_SIZE)
    every = paging.every(
        CommandClient(), "list_conversations", limit=page_size, scopeKey=repo_key, **filters
    )
    found: list[Conversation] = list(islice(every, limit + 1))
    if as_json:
        output.print_json(found[:limit])
    elif found:
        _print_table(found[:limit])
        more = f"These are the newest {limit:,}; --limit lists more. " if len(found) > limit else ""
        output.say(f"\n{more}`teamlore show ID` opens one.")
    elif filters:
        output.say(f"No conversation in {repo_key} passes these filters.")
    else:
        output.say(f"{repo_key} has no conversations yet. `teamlore ingest` reads old ones.")


def show(
    reference: Annotated[
        list[str],
        typer.Argument(
            metavar="SESSION[#SEQ]",
            help="Such as 7b0e5c1a, 7b0e5c1a#12 or 7b0e5c1a#3-9. Also a memory's key, E12, "
            "or the id of a proposal, a checkpoint or a commit.",
        ),
    ],
    repo: Repo = None,
    full: Annotated[
        bool, typer.Option("--full", help="Fold no tool calls, and cut no long turn.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Read a conversation, or open any other reference that teamlore printed."""
    client = CommandClient()
    repo_key = chosen_repo(repo)
    resolved = client.call("resolve_reference", scopeKey=repo_key, reference=" ".join(reference))
    conversation: Conversation | None = resolved["conversation"]
    if conversation is None:
        if as_json:
            output.print_json(resolved | {"turns": []})
        else:
            terminal.page(_record_lines(resolved["record"]))
        return

    span: _Span = resolved["context"] or _Span(fromSeq=1, throughSeq=conversation["lastSeq"])
    turns = _fetch_turns(client, repo_key, conversation["sessionId"], span)
    request_seq = resolved["requestSeq"]
    if request_seq and request_seq < span["fromSeq"]:
        request = _Span(fromSeq=request_seq, throughSeq=request_seq)
        turns = _fetch_turns(client, repo_key, conversation["sessionId"], request) + turns
    if as_json:
        output.print_json(resolved | {"turns": turns})
    else:
        terminal.page(_conversation_lines(conversation, turns, span, resolved["cited"], full=full))


def _print_table(conversations: list[Conversation]) -> None:
    header = ["Id", "Last turn", "Person"]
    is_wide = terminal.columns() >= _WIDE_COLUMNS
    if is_wide:
        header += ["Branch", "Turns"]
    rows = []
    for conversation in conversations:
        row = [
            one_line(conversation["shortId"], _NAME_CHARS),
            f"{local_time(conversation['lastEventAt']):%Y-%m-%d %H:%M}",
            _cell(conversation["author"], _PERSON_COLUMNS),
        ]
        if is_wide:
            row.append(_cell(conversation["branch"] or "", _BRANCH_COLUMNS))
            row.append(f"{conversation['lastSeq']:,}")
        rows.append(row)
    used = sum(width + len(output.GAP) for width in output.column_widths([header, *rows]))
    title_columns = max(terminal.columns() - used, _MIN_TITLE_COLUMNS)
    for row, conversation in zip(rows, conversations, strict=True):
        mark = "(private) " if conversation.get("private") else ""
        row.append(_cell(mark + conversation["title"], title_columns))
    output.table([*header, "Title"], rows)


def _cell(text: str, width: int) -> str:
    return terminal.cut(one_line(text, _NAME_CHARS), width)


def _fetch_turns(client: Client, repo_key: str, session_id: str, span: _Span) -> list[Turn]:
    count = span["throughSeq"] - span["fromSeq"] + 1
    turns = paging.every(
        client,
        "list_events",
        limit=min(count + 1, paging.MAX_PAGE_SIZE),
        scopeKey=repo_key,
        sessionId=session_id,
        fromSeq=span["fromSeq"],
    )
    return list(takewhile(lambda turn: turn["seq"] <= span["throughSeq"], turns))


def _conversation_lines(
    conversation: Conversation, turns: list[Turn], span: _Span, cited: _Span | None, *, full: bool
) -> list[str]:
    from teamlore_cli import conversation_text

    name = shlex.quote(one_line(conversation["shortId"], _NAME_CHARS))
    last_seq = conversation["lastSeq"]
    marked = cited["fromSeq"] if cited and cited["fromSeq"] == cited["throughSeq"] else None
    # A range of tool calls alone is asked for to see what a folded line sums up.
    if full or all(turn["role"] == "tool" for turn in turns):
        whole = range(1, last_seq + 1)
    elif marked:
        whole = range(marked, marked + 1)
    else:
        whole = range(0)

    lines = conversation_text.heading(conversation)
    earlier = [turn for turn in turns if turn["seq"] < span["fromSeq"]]
    lines += conversation_text.body(name, earlier, whole, marked)
    if earlier and (left_out := span["fromSeq"] - earlier[-1]["seq"] - 1):
        lines += ["", f"… {counted(left_out, 'turn')} left out"]
    lines += conversation_text.body(name, turns[len(earlier) :], whole, marked)
    notes = []
    if not turns:
        notes.append("These turns were erased.")
    elif marked and all(turn["seq"] != marked for turn in turns):
        notes.append(f"#{marked} was erased.")
    if span["fromSeq"] > 1:
        notes.append(f"Earlier: teamlore show {name}#1-{span['fromSeq'] - 1}")
    if span["throughSeq"] < last_seq:
        notes.append(f"Later: teamlore show {name}#{span['throughSeq'] + 1}-{last_seq}")
    return [*lines, "", *notes] if notes else lines


def _record_lines(record: _Record) -> list[str]:
    title = f"{record['type'].capitalize()} {record['name']} ({record['standing']})"
    lines = [
        typer.style(one_line(title, _NAME_CHARS), bold=True),
        f"{one_line(record['author'], _NAME_CHARS)}, {minute_of(record['at'])}",
        "",
        *terminal.wrap(record["text"], "  "),
    ]
    if record["sources"]:
        lines += ["", *terminal.wrap(f"From {', '.join(record['sources'])}")]
    return lines
