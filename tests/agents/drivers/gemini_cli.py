import json
from pathlib import Path

from tests.agents.drivers import MADE_UP_KEY, Driver
from tests.agents.wire_formats import Call

EXTENSION = Path(__file__).parents[3] / "plugin" / "gemini-cli"
_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "model": {"name": "gemini-2.5-pro"},
}


class GeminiCli(Driver):
    id = "gemini_cli"
    package = "@google/gemini-cli"
    version = "0.72.0"
    program = "gemini"

    def configure(self, home, repo, model_url):
        folder = home / ".gemini"
        folder.mkdir(exist_ok=True)
        (folder / "settings.json").write_text(json.dumps(_SETTINGS))
        trusted = {str(repo): "TRUST_FOLDER", str(EXTENSION): "TRUST_FOLDER"}
        (folder / "trustedFolders.json").write_text(json.dumps(trusted))
        return {"GEMINI_API_KEY": MADE_UP_KEY, "GOOGLE_GEMINI_BASE_URL": model_url}

    def arguments(self, prompt):
        return ["-p", prompt, "--approval-mode", "yolo"]

    def open_screen(self, home, repo, prompt):
        return ["-m", "gemini-2.5-pro", "-i", prompt]

    def transcript(self, sandbox):
        [path] = sandbox.folder.glob(".gemini/tmp/*/chats/*.jsonl")
        return path

    def edit(self, path, old_line, new_line):
        change = {"old_string": old_line, "new_string": new_line, "instruction": "Change a line."}
        return [Call("replace", {"file_path": str(path)} | change)]

    def shell(self, command):
        return [Call("run_shell_command", {"command": command})]

    def plan(self, step):
        return [Call("write_todos", {"todos": [{"description": step, "status": "pending"}]})]

    def mcp(self, tool, arguments):
        return [Call(f"mcp_teamlore_{tool}", arguments)]

    def subagent(self, prompt):
        return [Call("invoke_agent", {"agent_name": "generalist", "prompt": prompt})]


DRIVER = GeminiCli()
