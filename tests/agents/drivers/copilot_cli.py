from tests.agents.drivers import MADE_UP_KEY, Driver
from tests.agents.wire_formats import Call


class CopilotCli(Driver):
    id = "copilot_cli"
    package = "@github/copilot"
    version = "1.0.102"
    program = "copilot"

    def configure(self, home, repo, model_url):
        return {
            # This also trusts the folder.
            "COPILOT_ALLOW_ALL": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "gpt-4.1",
            # This also turns telemetry off.
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_API_KEY": MADE_UP_KEY,
            "COPILOT_PROVIDER_BASE_URL": f"{model_url}/v1",
        }

    def arguments(self, prompt):
        return ["-p", prompt, "--allow-all-paths"]

    def open_screen(self, home, repo, prompt):
        return ["-i", prompt]

    def transcript(self, sandbox):
        [path] = sandbox.folder.glob(".copilot/session-state/*/events.jsonl")
        return path

    def edit(self, path, old_line, new_line):
        return [Call("edit", {"path": str(path), "old_str": old_line, "new_str": new_line})]

    def shell(self, command):
        return [Call("bash", {"command": command, "description": "A command"})]

    def plan(self, step):
        query = f"INSERT INTO todos (id, title) VALUES ('next', '{step}')"
        return [Call("sql", {"description": "A plan", "query": query})]

    def mcp(self, tool, arguments):
        return [Call(f"teamlore-{tool}", arguments)]

    def subagent(self, prompt):
        task = {"name": "task", "description": "A task", "agent_type": "general-purpose"}
        return [Call("task", task | {"prompt": prompt, "mode": "sync"})]


DRIVER = CopilotCli()
