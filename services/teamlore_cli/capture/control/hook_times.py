"""When each conversation's hooks ran. An entry expires, since losing it only makes us careful."""

from typing import TypedDict, cast

from teamlore.common.home import file_name_for, read_json_object, write_private_json
from teamlore_cli.capture.control import files

FOLDER = "hook-times"


class HookTimes(TypedDict):
    first_at: float
    last_at: float
    # When the prompt was typed that the agent is answering. None once the answer has ended.
    asked_at: float | None
    # What `TEAMLORE_CAPTURE` asked for in the latest run.
    variable: str | None
    # True for a fork, until its transcript can show whether it copies a private conversation.
    is_new_fork: bool
    # The transcript's size at the first hook and at the latest.
    first_size: int
    size: int
    was_capturing: bool


def load(session_id: str) -> HookTimes | None:
    return cast(HookTimes | None, read_json_object(_path_of(session_id)))


def save(session_id: str, times: HookTimes) -> None:
    write_private_json(_path_of(session_id), times)


def _path_of(session_id: str) -> str:
    return files.path_of(FOLDER, f"{file_name_for(session_id)}.json")
