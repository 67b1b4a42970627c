"""The JSON files of a continuity folder. The key `about` of each says what it is."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from teamlore import TeamloreError
from teamlore_cli import output
from teamlore_cli.continuity import folder

_NOT_READ_BACK = "teamlore replaces this file, and does not read it back."


class Report(NamedTuple):
    file_name: str
    about: str

    def text(self, fields: Mapping[str, object]) -> str:
        about = f"{self.about} {_NOT_READ_BACK}"
        return json.dumps({"about": about, **fields}, indent=2) + "\n"

    def write(self, repo: str, fields: Mapping[str, object]) -> None:
        """Write it to the repo's folder. A failure only warns, since the command's work is done."""
        try:
            with folder.opened(folder.default_folder(repo)) as files:
                copy = files.write(self.file_name, self.text(fields))
        except TeamloreError as error:
            output.warn(error.message)
            return
        if copy:
            output.warn(f"The edit to {self.file_name} is kept in {copy}.", "note")


SIGNALS = Report("typed-memory.json", "The commonest tasks and paths, decisions and open risks.")
TRACE = Report("rehydrated/traces/latest-trace.json", "Why each line is in the briefing or not.")
EVALUATION = Report("rehydrated/evals/latest-eval.json", "How well the briefing covers the task.")
BENCHMARK = Report(
    "rehydrated/benchmarks/latest-benchmark.json", "How well each budget covers the task."
)
WORKTREES = Report("automation/session-isolation.json", "Each session's worktree and branch.")
REFS = Report("context/refs.json", "The context's branches, each with its newest commit.")
COMMITS_FOLDER = "context/commits"


def of_commit(commit_id: str) -> Report:
    return Report(f"{COMMITS_FOLDER}/{folder.safe_file_name(commit_id)}.json", "A context commit.")
