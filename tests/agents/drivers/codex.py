import json
import re

import tomlkit

from tests.agents.drivers import MADE_UP_KEY, Driver
from tests.agents.wire_formats import Call


class Codex(Driver):
    id = "codex"
    package = "@openai/codex"
    version = "0.177.3"
    program = "codex"

    def configure(self, home, repo, model_url):
        provider = {
            "name": "scripted",
            "base_url": f"{model_url}/v1",
            "env_key": "SCRIPTED_KEY",
            "wire_api": "responses",
        }
        settings = {
            "model_provider": "scripted",
            "model_providers": {"scripted": provider},
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {
                "apps": False,
                "daemon_auto_start": False,
                "daemon_updates": False,
                "remote_plugin": False,
            },
            "tools": {"update_plan": {"enabled": True}},
            "projects": {str(repo): {"trust_level": "trusted"}},
        }
        path = home / ".codex" / "config.toml"
        path.parent.mkdir(exist_ok=True)
        # Codex writes here too, as when it installs a plugin.
        saved = tomlkit.parse(path.read_text()).unwrap() if path.exists() else {}
        path.write_text(tomlkit.dumps(saved | settings))
        return {"SCRIPTED_KEY": MADE_UP_KEY}

    def arguments(self, prompt):
        # Hooks can be trusted only in a dialog, and Codex's own sandbox cannot always be nested.
        options = ["--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"]
        return ["exec", *options, prompt]

    def open_screen(self, home, repo, prompt):
        return ["--dangerously-bypass-hook-trust", prompt]

    def transcript(self, sandbox):
        [path] = sandbox.folder.glob(".codex/sessions/**/rollout-*.jsonl")
        return path

    def edit(self, path, old_line, new_line):
        hunk = f"*** Update File: {path}\n@@\n-{old_line}\n+{new_line}\n"
        return [_in_script("apply_patch", f"*** Begin Patch\n{hunk}*** End Patch")]

    def shell(self, command):
        return [_in_script("exec_command", {"cmd": command})]

    def plan(self, step):
        return [_in_script("update_plan", {"plan": [{"step": step, "status": "pending"}]})]

    def mcp(self, tool, arguments):
        return [_in_script(f"mcp__teamlore__{tool}", arguments)]

    def subagent(self, prompt):
        task = {"task_name": "task", "message": prompt, "fork_turns": "none"}
        return [
            Call("spawn_agent", task, namespace="collaboration"),
            Call("wait_agent", {"timeout_ms": 60_000}, namespace="collaboration"),
        ]

    def hook_results(self, output):
        """List the hooks that ran, as (event, whether it ended well)."""
        endings = re.findall(r"^hook: (\w+) (\w+)", output, re.MULTILINE)
        return [(event, ending == "Completed") for event, ending in endings]


def _in_script(tool, argument):
    """Codex's model has one tool, which runs JavaScript that calls the others."""
    return Call("exec", f"text(await tools.{tool}({json.dumps(argument)}))")


DRIVER = Codex()
