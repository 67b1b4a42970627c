import json

from tests.agents.drivers import MADE_UP_KEY, Driver
from tests.agents.wire_formats import Call


class OpenCode(Driver):
    id = "opencode"
    package = "opencode-ai"
    version = "1.19.5"
    program = "opencode"

    def configure(self, home, repo, model_url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "models": {"model": {}},
            "options": {"baseURL": f"{model_url}/v1", "apiKey": MADE_UP_KEY},
        }
        settings = {
            "model": "scripted/model",
            "enabled_providers": ["scripted"],
            "provider": {"scripted": provider},
            "share": "disabled",
        }
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            # It installs a package beside any plugin, and would keep trying for a minute.
            "npm_config_offline": "true",
            "npm_config_fetch_retries": "0",
        }

    def arguments(self, prompt):
        return ["run", prompt]

    def open_screen(self, home, repo, prompt):
        return ["--prompt", prompt]

    def transcript(self, sandbox):
        """Export the conversation, because the database is too large to be a sample."""
        folder = sandbox.folder / "shop"
        [session] = json.loads(sandbox.run_agent(self, folder, "session", "list", "--format=json"))
        output = sandbox.run_agent(self, folder, "export", session["id"])
        path = sandbox.folder / "export.json"
        # A line of progress comes first.
        path.write_text(output[output.index("{") :])
        return path

    def edit(self, path, old_line, new_line):
        change = {"filePath": str(path), "oldString": old_line, "newString": new_line}
        return [Call("edit", change)]

    def shell(self, command):
        return [Call("bash", {"command": command})]

    def plan(self, step):
        todo = {"content": step, "status": "pending", "priority": "high"}
        return [Call("todowrite", {"todos": [todo]})]

    def mcp(self, tool, arguments):
        return [Call(f"teamlore_{tool}", arguments)]

    def subagent(self, prompt):
        task = {"description": "A task", "prompt": prompt, "subagent_type": "general"}
        return [Call("task", task)]


DRIVER = OpenCode()
