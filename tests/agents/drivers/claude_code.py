import json

from tests.agents.drivers import MADE_UP_KEY, Driver
from tests.agents.wire_formats import Call


class ClaudeCode(Driver):
    id = "claude_code"
    package = "@anthropic-ai/claude-code"
    version = "2.1.358"
    program = "claude"

    def configure(self, home, repo, model_url):
        return {
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": MADE_UP_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def open_screen(self, home, repo, prompt):
        project = {"hasTrustDialogAccepted": True, "enabledMcpjsonServers": ["teamlore"]}
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [MADE_UP_KEY]},
            "projects": {str(repo): project},
        }
        (home / ".claude.json").write_text(json.dumps(answers))
        return [prompt]

    def arguments(self, prompt):
        permissions = ["--permission-mode=acceptEdits", "--allowedTools=Bash,Edit,mcp__teamlore"]
        # Only this form of output tells how the hooks ended.
        output = ["--output-format=stream-json", "--verbose", "--include-hook-events"]
        return ["-p", prompt, *permissions, *output]

    def transcript(self, sandbox):
        [path] = sandbox.folder.glob(".claude/projects/*/*.jsonl")
        return path

    def edit(self, path, old_line, new_line):
        file = {"file_path": str(path)}
        # It refuses to edit a file that it has not read.
        return [
            Call("Read", file),
            Call("Edit", file | {"old_string": old_line, "new_string": new_line}),
        ]

    def shell(self, command):
        return [Call("Bash", {"command": command})]

    def plan(self, step):
        return [Call("TaskCreate", {"subject": step, "description": step})]

    def mcp(self, tool, arguments):
        name = f"mcp__teamlore__{tool}"
        # A server's tools are loaded on demand.
        return [Call("ToolSearch", {"query": f"select:{name}"}), Call(name, arguments)]

    def subagent(self, prompt):
        task = {"description": "A task", "prompt": prompt, "run_in_background": False}
        return [Call("Agent", task)]

    def hook_results(self, output):
        """List the hooks that ran, as (event, whether it ended well and said nothing)."""
        events = [json.loads(line) for line in output.splitlines()]
        return [
            (event["hook_event"], event["exit_code"] == 0 and not event["output"])
            for event in events
            if event.get("subtype") == "hook_response"
        ]


DRIVER = ClaudeCode()
