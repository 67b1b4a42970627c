"""Use a laptop until its home holds every kind of file, some with work that is not uploaded."""

import json
import platform
import shutil
from contextlib import ExitStack

from filelock import FileLock

from tests.promises import files, placeholders
from tests.promises.sample import BRANCH, DEMO_SESSION, LIVE_SESSION, REMOTE, TRANSCRIPTS
from tests.support.machine import Machine, new_checkout
from tests.support.services import eventually

_LINES_IN_THE_OUTBOX = 6


class Laptop:
    def __init__(self, folder):
        self._machine = Machine(folder)
        self._checkout = new_checkout(folder / "payments", REMOTE, BRANCH)
        self._locks = ExitStack()
        self._url = None

    def close(self):
        # An uploader that waits for a lock then finds its spool gone, and leaves.
        self._machine.close()
        self._locks.close()

    def work_online(self, url, token):
        machine = self._machine
        machine.run("status", budget_usd_per_day=2.5, auto_promote_enabled="true")
        machine.run("stop")
        self._hold_up_uploader(machine.home / "spool" / "embedded")
        reply = "The replay command is half written."
        machine.hook("Stop", self._checkout, session_id="alone", last_assistant_message=reply)

        self._url = url
        machine.run("login", url, token=token)
        machine.run("ingest", shutil.copy(TRANSCRIPTS / "codex.jsonl", machine.folder))
        eventually(lambda: "did not answer" not in machine.hook("SessionStart", self._checkout))
        prompt = "How do we sign a webhook with the secret?"
        unwritten = machine.folder / "live.jsonl"
        eventually(
            lambda: machine.hook(
                "UserPromptSubmit", self._checkout, prompt=prompt, transcript_path=unwritten
            )
        )

    def work_offline(self):
        """Leave the start of a conversation in the outbox, and its end in a note."""
        machine = self._machine
        spool = machine.home / "spool" / self._values()["{spool}"]
        transcript = machine.folder / "live.jsonl"
        text = (TRANSCRIPTS / "claude-code.jsonl").read_text().replace(DEMO_SESSION, LIVE_SESSION)
        conversation = {"session_id": LIVE_SESSION, "transcript_path": transcript}

        transcript.write_text("".join(text.splitlines(keepends=True)[:_LINES_IN_THE_OUTBOX]))
        machine.hook("PreCompact", self._checkout, **conversation)
        machine.run("git-hook", "post-commit", cwd=self._checkout)
        eventually(lambda: not any(spool.glob("notes/*.json")))

        self._hold_up_uploader(spool)
        transcript.write_text(text)
        machine.hook("SessionEnd", self._checkout, **conversation)

    def save(self, path):
        machine = self._machine
        paths = [*machine.home.rglob("*.json"), *machine.folder.glob("*.jsonl")]
        values = self._values()
        values['"machine": "laptop"'] = f'"machine": {json.dumps(platform.node())}'
        files.write_json(path, placeholders.saved(machine.folder, paths, values))

    def _values(self):
        return placeholders.of_laptop(self._machine.folder, self._url)

    def _hold_up_uploader(self, spool):
        self._locks.enter_context(FileLock(spool / "work.lock"))
