"""Store the edits that a person has made to the continuity files."""

import re
from collections.abc import Callable
from functools import partial

from teamlore import Client, Conflict, InvalidRequest, TeamloreError
from teamlore_cli.continuity import notices
from teamlore_cli.continuity.documents import Decisions, Document, Facts
from teamlore_cli.continuity.folder import CAPSULES_FOLDER, Folder, safe_file_name
from teamlore_cli.continuity.task_documents import ActiveTask, Capsule, fetch_task
from teamlore_cli.options import RepoBranch

_WORD = re.compile(r"[^\W_]+")
# A list is numbered afresh when it is stored.
_ITEM_NUMBER = re.compile(r"^[ \t]*\d+[.)] ", re.MULTILINE)
# A task stores only the name in a link such as `task-capsules/login.md`.
_WORDS_OF_A_LINK = frozenset({"task", "capsules", "md"})

_OpenDocument = Callable[[RepoBranch], Document]


def capsule_file(name: str) -> str:
    return f"{CAPSULES_FOLDER}/{safe_file_name(name)}.md"


def read_back(client: Client, folder: Folder, repo_branch: RepoBranch) -> list[str]:
    """Store each edit, or else keep a copy of it. Return a sentence about each."""
    if not folder.is_ours:
        return []
    documents: dict[str, _OpenDocument] = {
        ActiveTask.file_name: partial(ActiveTask, client),
        Facts.file_name: lambda place: Facts(client, place.repo),
        Decisions.file_name: lambda place: Decisions(client, place.repo),
    }
    notes = []
    for name, open_document in documents.items():
        notes += _read_file(folder, name, open_document, folder.written_for(name))

    # The task comes first, since its edit may name a new capsule.
    place = folder.written_for(ActiveTask.file_name) or repo_branch
    if capsule := fetch_task(client, place)["capsule"]:
        notes += _read_file(folder, capsule_file(capsule), partial(Capsule, client), place)
    return notes


def _read_file(
    folder: Folder, name: str, open_document: _OpenDocument, place: RepoBranch | None
) -> list[str]:
    """Store a file's edit on the branch that the file was written for."""
    edit = folder.edit_of(name)
    if edit is None or place is None:
        return []
    file = folder.path / name
    # A file that a person has made has no notice.
    notice = folder.origins[name]["notice"] if name in folder.origins else ""
    try:
        text = _decode(edit)
        has_changed = _store(open_document(place), place, text, notice)
        stored_text = open_document(place).text()
    except TeamloreError as error:
        copy = folder.keep_copy(name, edit)
        return [f"The edit to {file} was not read back. {error.message} It is kept in {copy}."]

    # Such as a comment, a secret, or a change to a reviewed fact, which waits for review.
    if _words(text) - _words(stored_text) - _words(notice) - _WORDS_OF_A_LINK:
        copy = folder.keep_copy(name, edit)
        return [f"A part of the edit to {file} was not read back. All of it is kept in {copy}."]
    folder.accept(name, edit)
    return [f"Read back the edit to {file}."] if has_changed else []


def _store(document: Document, place: RepoBranch, text: str, notice: str) -> bool:
    """Save a text, unless it was edited from an older one. Say whether anything changed."""
    new_text = notices.remove(text)
    if new_text.split() == document.text().split():
        return False
    # The editor may have held an older text than the one that was last written.
    stamp = notices.stamp_in(text) or notices.stamp_in(notice) or notices.stamp_of(place, "")
    if stamp != notices.stamp_of(place, document.text()):
        raise Conflict("What it shows has changed meanwhile.")
    document.save(new_text)
    return True


def _decode(edit: bytes) -> str:
    try:
        text = edit.decode("utf-8-sig")
    except ValueError:
        raise InvalidRequest("It is not UTF-8.") from None
    if "\0" in text:
        raise InvalidRequest("It is not UTF-8.")
    if not notices.remove(text).strip():
        raise InvalidRequest("It is empty.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _words(text: str) -> set[str]:
    without_item_numbers = _ITEM_NUMBER.sub("", text)
    return set(_WORD.findall(without_item_numbers.casefold()))
