"""A person's machine on which real agents run: a throw-away home and an empty environment."""

import os
import pty
import select
import shutil
import signal
import subprocess
import sysconfig
import termios
from pathlib import Path
from typing import NamedTuple

from teamlore.common.text import printable
from tests.agents import isolation, programs
from tests.agents.model import Script, ScriptedModel
from tests.support.machine import Machine, commit, git

_TEAMLORE_FOLDER = Path(sysconfig.get_path("scripts"))
_TIMEOUT_SECONDS = 120
_STILL_SCREEN_SECONDS = 30


class Conversation(NamedTuple):
    # The text of each request that reached the model.
    requests: list[str]
    # What the agent printed.
    output: str


class Sandbox(Machine):
    """`folder` is the HOME, and `home` is teamlore's own folder in it."""

    def __init__(self, folder):
        assert isolation.is_isolated(), "Agents run only without a network: use `make agents`."
        super().__init__(folder, [_TEAMLORE_FOLDER / "teamlore"], forks=True)
        self.is_teamlore_on_path = True
        self.model = ScriptedModel().start()
        self._temporary_folder = self.folder / "tmp"
        self._temporary_folder.mkdir()
        # Node's own folder may hold any other program.
        self._node_folder = self.folder / "node"
        self._node_folder.mkdir()
        (self._node_folder / "node").symlink_to(shutil.which("node"))

    def environment(self, **settings):
        """Return all that a process gets. Nothing comes from this process's environment."""
        path = [self._node_folder, "/usr/bin", "/bin"]
        if self.is_teamlore_on_path:
            path.insert(0, _TEAMLORE_FOLDER)
        environment = {
            "HOME": str(self.folder),
            "PATH": os.pathsep.join(map(str, path)),
            "TMPDIR": str(self._temporary_folder),
        }
        for name, value in (self.settings | settings).items():
            environment[f"TEAMLORE_{name.upper()}"] = str(value)
        return environment

    def set_up(self, repo, *drivers):
        """Run `teamlore setup` for these agents, and commit the files that it wrote."""
        options = [f"--agent={driver.id.replace('_', '-')}" for driver in drivers]
        # Given an input, the command is no fork, so it sees how it was really started.
        self.run("setup", "--yes", *options, cwd=repo, stdin=subprocess.DEVNULL)
        commit(repo, {})

    def converse(self, driver, folder, prompt, steps, subagent=None):
        """Give an agent one prompt, which the model answers with these steps.

        `subagent` is the `Script` of a subagent that the steps start.
        """
        script = Script(prompt, steps)
        scripts = [script, subagent] if subagent else [script]
        self.model.play(*scripts)
        output = self.run_agent(driver, folder, *driver.arguments(prompt))
        for played in scripts:
            assert not played.steps_left, f"The agent stopped early:\n{output}"
        return Conversation(script.requests, output)

    def run_agent(self, driver, folder, *arguments):
        """Run an agent's program in a folder of a checkout, and return what it printed."""
        repo = Path(git(folder, "rev-parse", "--show-toplevel"))
        variables = driver.configure(self.folder, repo, self.model.url)
        # With a pipe, this would also wait for whatever the agent leaves running.
        log = self.folder / "agent.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [programs.path_of(driver), *arguments],
                cwd=folder,
                env=self.environment() | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            process.wait(_TIMEOUT_SECONDS)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        assert process.returncode == 0, log.read_text()
        return log.read_text()

    def watch_screen(self, driver, folder, prompt, until):
        """Start an agent in a terminal, and return what it shows once that includes a text.

        White space is left out, since a program may move the cursor instead.
        """
        variables = driver.configure(self.folder, folder, self.model.url)
        arguments = driver.open_screen(self.folder, folder, prompt)
        terminal, agents_end = pty.openpty()
        termios.tcsetwinsize(terminal, (50, 200))
        process = subprocess.Popen(
            [programs.path_of(driver), *arguments],
            cwd=folder,
            env=self.environment() | variables | {"TERM": "xterm-256color"},
            stdin=agents_end,
            stdout=agents_end,
            stderr=agents_end,
            start_new_session=True,
        )
        os.close(agents_end)
        output = b""
        screen = ""
        try:
            while "".join(until.split()) not in screen and _has_output(terminal):
                output += os.read(terminal, 65_536)
                screen = "".join(printable(output.decode(errors="replace")).split())
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            os.close(terminal)
        return screen

    def captured(self, folder):
        """Wait for the hooks' uploads. Return each session's turns as (role, text), by its id."""
        self.uploaded()
        client = self.client()
        turns = {}
        for session in client.call("list_sessions", cwd=str(folder)):
            events = client.call("list_events", cwd=str(folder), sessionId=session["sessionId"])
            turns[session["sessionId"]] = [(event["role"], event["content"]) for event in events]
        return turns

    def close(self):
        self.model.stop()
        super().close()


def _has_output(terminal):
    return bool(select.select([terminal], [], [], _STILL_SCREEN_SECONDS)[0])
