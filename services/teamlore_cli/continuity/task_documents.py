"""The active task and its capsule, as texts that a person can edit.

Saving is refused if someone else has changed the task since it was opened.
"""

from teamlore import Client, InvalidRequest
from teamlore.common import task_text
from teamlore_cli.options import RepoBranch
from teamlore_cli.replies import Memory, Task

# A capsule is stored as a memory, under this and its name.
CAPSULE_KEY_PREFIX = "capsule:"


def fetch_task(client: Client, place: RepoBranch) -> Task:
    """Fetch the branch's task, or return a blank one if it has none."""
    task: Task | None = client.call("get_task", place.as_arguments())
    return task or Task(markdown="", plan=[], capsule="", version=0)


def as_form(task: Task) -> str:
    """Write the task with every heading, also those that have nothing under them yet."""
    return task_text.render(task_text.parse(task["markdown"]), with_blanks=True)


class ActiveTask:
    def __init__(self, client: Client, place: RepoBranch) -> None:
        self._client = client
        self._place = place
        self._task = fetch_task(client, place)

    def text(self) -> str:
        return as_form(self._task)

    def save(self, text: str) -> int:
        self._client.call(
            "set_task", self._place.as_arguments(), markdown=text, baseVersion=self._task["version"]
        )
        return 1


class Capsule:
    """The free text that goes with the active task."""

    def __init__(self, client: Client, place: RepoBranch) -> None:
        self._client = client
        self._place = place
        self._task = fetch_task(client, place)
        if not self._task["capsule"]:
            raise InvalidRequest("Name the capsule first: `teamlore task set --capsule NAME`.")

    def text(self) -> str:
        key = CAPSULE_KEY_PREFIX + self._task["capsule"]
        memory: Memory | None = self._client.call("get_memory", scopeKey=self._place.repo, key=key)
        return memory["content"] if memory else ""

    def save(self, text: str) -> int:
        self._client.call(
            "set_task",
            self._place.as_arguments(),
            capsuleText=text,
            capsule=self._task["capsule"],
            baseVersion=self._task["version"],
        )
        return 1
