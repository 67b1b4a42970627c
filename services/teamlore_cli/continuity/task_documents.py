"""The active task and its capsule, as texts that a person can edit.

Saving is refused if someone else has changed the task since it was opened.
"""

from teamlore import Client, InvalidRequest
from teamlore.common import task_text
from teamlore_cli.options import RepoBranch
from teamlore_cli.replies import Memory, Task

# A capsule is stored as a memory, whose key is this prefix and the capsule's name.
CAPSULE_KEY_PREFIX = "capsule:"


def fetch_task(client: Client, repo_branch: RepoBranch) -> Task:
    """Fetch the branch's task, or return a blank one if it has none."""
    task: Task | None = client.call("get_task", repo_branch.as_arguments())
    return task or Task(markdown="", plan=[], capsule="", version=0)


def render_with_all_headings(task: Task) -> str:
    """Write the task as Markdown, including the empty headings for a person to fill in."""
    parts = task_text.parse(task["markdown"])
    return task_text.render(parts, with_blanks=True)


class ActiveTask:
    """A branch's task, as a `Document`."""

    file_name = "ACTIVE_TASK.md"

    def __init__(self, client: Client, repo_branch: RepoBranch) -> None:
        self._client = client
        self._repo_branch = repo_branch
        self._task = fetch_task(client, repo_branch)

    def text(self) -> str:
        return render_with_all_headings(self._task)

    def save(self, text: str) -> int:
        """Store the text, which counts as one change."""
        self._client.call(
            "set_task",
            self._repo_branch.as_arguments(),
            markdown=text,
            baseVersion=self._task["version"],
        )
        return 1


class Capsule:
    """The free text that goes with the active task, as a `Document`."""

    def __init__(self, client: Client, repo_branch: RepoBranch) -> None:
        self._client = client
        self._repo_branch = repo_branch
        self._task = fetch_task(client, repo_branch)
        if not self._task["capsule"]:
            raise InvalidRequest("Name the capsule first: `teamlore task set --capsule NAME`.")

    def text(self) -> str:
        key = CAPSULE_KEY_PREFIX + self._task["capsule"]
        memory: Memory | None = self._client.call(
            "get_memory", scopeKey=self._repo_branch.repo, key=key
        )
        return memory["content"] if memory else ""

    def save(self, text: str) -> int:
        """Store the text, which counts as one change."""
        self._client.call(
            "set_task",
            self._repo_branch.as_arguments(),
            capsuleText=text,
            capsule=self._task["capsule"],
            baseVersion=self._task["version"],
        )
        return 1
