"""`teamlore lessons` and `teamlore remember`."""

import contextlib
import textwrap
from pathlib import Path
from typing import Annotated, TypedDict

import typer

from teamlore import Client, Forbidden, InvalidRequest
from teamlore.common.lessons import LessonKind
from teamlore.common.text import counted, one_line
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, Repo, chosen_repo
from teamlore_cli.replies import Memory, Proposal
from teamlore_cli.wording import day_of

_DEFAULT_LISTED = 200
_MAX_LISTED = 10_000
_MAX_TEXT_CHARS = 600
_MAX_LABEL_CHARS = 400
_COLUMNS = 100


class _Source(TypedDict):
    speaker: str
    at: str
    sessionId: str
    seq: int


class _Lesson(TypedDict):
    key: str
    title: str | None
    content: str
    kind: str
    trust: str
    author: str
    inUse: bool
    conversations: int
    uses: int
    source: _Source | None


class _Lessons(TypedDict):
    lessons: list[_Lesson]
    total: int
    waiting: int
    reviewedOnly: bool


class _Outcome(Memory):
    # Set if the memory is unchanged, because the change needs a reviewer.
    proposal: Proposal | None


def lessons(
    repo: Repo = None,
    approve: Annotated[
        str | None, typer.Option(metavar="KEY", help="Mark this lesson as reviewed.")
    ] = None,
    reject: Annotated[
        str | None, typer.Option(metavar="KEY", help="Take this lesson out of use.")
    ] = None,
    reviewed_only: Annotated[
        bool | None,
        typer.Option(
            "--reviewed-only/--no-reviewed-only",
            help="Set whether this repo's agents are told reviewed memory only.",
        ),
    ] = None,
    write: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep the reviewed lessons in a block of this file."),
    ] = None,
    limit: Annotated[
        int, typer.Option(min=1, max=_MAX_LISTED, help="List at most this many.")
    ] = _DEFAULT_LISTED,
    as_json: AsJson = False,
) -> None:
    """List the repo's lessons, best first. Or approve one, reject one, or write them to a file."""
    actions = [option for option in (approve, reject, reviewed_only, write) if option is not None]
    if len(actions) > 1:
        raise InvalidRequest("Give only one of --approve, --reject, --reviewed-only and --write.")
    client = CommandClient()
    repo_key = chosen_repo(repo)
    if approve is not None:
        approved: Memory = client.call("approve_memory", scopeKey=repo_key, key=approve)
        output.result(approved, f"Approved: {_text_of(approved)}", as_json)
    elif reject is not None:
        _reject(client, repo_key, reject, as_json)
    elif reviewed_only is not None:
        _set_reviewed_only(client, repo_key, reviewed_only, as_json)
    elif write is not None:
        _write(client, repo_key, write, as_json)
    else:
        listed: _Lessons = client.call("list_lessons", scopeKey=repo_key, limit=limit)
        output.result(listed, _describe_list(listed, repo_key), as_json)


def remember(
    text: Annotated[str, typer.Argument(help="A sentence or two that stand alone.")],
    kind: Annotated[
        LessonKind | None, typer.Option(case_sensitive=False, help="What kind of lesson it is.")
    ] = None,
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Add a lesson. It counts as reviewed if you may review."""
    client = CommandClient()
    repo_key = chosen_repo(repo)
    outcome: _Outcome = client.call("remember", scopeKey=repo_key, content=text, category=kind)
    if outcome["proposal"]:
        output.result(outcome, "That changes a reviewed lesson, so it waits for review.", as_json)
        return
    memory: Memory = outcome
    with contextlib.suppress(Forbidden):
        memory = client.call("approve_memory", scopeKey=repo_key, key=memory["key"])
    summary = f"Remembered in {repo_key} as {memory['key']} ({memory['trust']})."
    if package := memory.get("package"):
        summary += f" It is about {package}."
    if memory["cites"]:
        summary += f" It cites {', '.join(memory['cites']['files'])}."
    output.result(memory, summary, as_json)


def _reject(client: Client, repo_key: str, key: str, as_json: bool) -> None:
    outcome: _Outcome = client.call(
        "deactivate_memory", scopeKey=repo_key, key=key, reason="Rejected as a lesson."
    )
    summary = f"Rejected: {_text_of(outcome)}"
    if outcome["proposal"]:
        summary = "That lesson is reviewed, so its rejection waits for a reviewer."
    output.result(outcome, summary, as_json)


def _set_reviewed_only(client: Client, repo_key: str, reviewed_only: bool, as_json: bool) -> None:
    setting = client.call("set_reviewed_only", scopeKey=repo_key, reviewedOnly=reviewed_only)
    told = "reviewed memory only" if reviewed_only else "unreviewed memory too"
    output.result(setting, f"Agents in {repo_key} are told {told}.", as_json)


def _write(client: Client, repo_key: str, path: Path, as_json: bool) -> None:
    # The Markdown parser is slow to import.
    from teamlore_cli import lessons_block

    listed: _Lessons = client.call(
        "list_lessons", scopeKey=repo_key, trust="reviewed", limit=_MAX_LISTED
    )
    if listed["total"] > _MAX_LISTED:
        raise InvalidRequest(f"There are more than {_MAX_LISTED:,} reviewed lessons.")
    # Not best first: that order changes with use, and the file should not.
    by_kind = sorted(listed["lessons"], key=lambda lesson: (lesson["kind"], lesson["key"]))
    has_changed = lessons_block.write(path, [_whole_text(lesson) for lesson in by_kind])

    amount = counted(len(by_kind), "reviewed lesson")
    if has_changed:
        summary = f"Wrote {amount} to {path}."
    elif by_kind:
        summary = f"{path} is up to date, with {amount}."
    else:
        summary = f"{repo_key} has no reviewed lessons to write."
    result = {"path": str(path), "lessons": len(by_kind), "changed": has_changed}
    output.result(result, summary, as_json)


def _whole_text(lesson: _Lesson | Memory) -> str:
    text = lesson["content"]
    if lesson["title"]:
        text = f"{lesson['title']}: {text}"
    # An older gateway sends no package.
    if package := lesson.get("package"):
        text = f"In {package}: {text}"
    return text


def _text_of(lesson: _Lesson | Memory) -> str:
    return one_line(_whole_text(lesson), _MAX_TEXT_CHARS)


def _describe_list(listed: _Lessons, repo_key: str) -> str:
    footer = [f"{counted(listed['total'], 'lesson')} in {repo_key}."]
    if not listed["total"]:
        footer.append("`teamlore remember TEXT` adds one.")
    if len(listed["lessons"]) < listed["total"]:
        footer.append(f"These are the best {len(listed['lessons']):,}; --limit lists more.")
    if listed["reviewedOnly"]:
        footer.append("Agents are told only the reviewed ones.")
    if any(lesson["trust"] != "reviewed" for lesson in listed["lessons"]):
        footer.append("Decide an unreviewed one with --approve KEY or --reject KEY.")
    if listed["waiting"]:
        footer.append(f"Waiting for `teamlore review`: {counted(listed['waiting'], 'proposal')}.")
    return "\n\n".join([*map(_describe, listed["lessons"]), "\n".join(footer)])


def _describe(lesson: _Lesson) -> str:
    trust = lesson["trust"]
    facts = [lesson["kind"], "derived, unreviewed" if trust == "derived" else trust]
    if not lesson["inUse"]:
        facts.append("not in use")
    if lesson["conversations"]:
        facts.append(f"came up in {counted(lesson['conversations'], 'conversation')}")
    facts.append(f"said {counted(lesson['uses'], 'time')}")

    origin = f"by {lesson['author']}"
    if source := lesson["source"]:
        turn = f"{source['sessionId']} #{source['seq']}"
        origin = f"from {source['speaker']}, {day_of(source['at'])}, {turn}"
    labels = ["; ".join(facts), origin, f"key {lesson['key']}"]
    text = textwrap.fill(_text_of(lesson), _COLUMNS, break_long_words=False, break_on_hyphens=False)
    return "\n".join([text, *(f"  {one_line(label, _MAX_LABEL_CHARS)}" for label in labels)])
