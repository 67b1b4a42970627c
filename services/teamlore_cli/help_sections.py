"""List the commands in `teamlore --help` by section, with the everyday ones first."""

from typing import Any

from typer.core import TyperGroup

# Every command is in exactly one section.
SECTIONS = {
    "Every day": "setup resume search lessons remember review console",
    "History": "sessions show activity blame why ingest",
    "What is captured": "whoami pause unpause capture share forget purge",
    "When something is wrong": "status doctor wait jobs stop verify repair",
    "Upkeep": "stale sleep redistill rename export import",
    "Spending": "budget usage batch",
    "A team's gateway": "login logout token audit serve worker flower migrate",
    "Tasks and notes": "task event signals snapshot context cycle worktree git-hooks notes",
    "For agents and programs": "mcp hook call agentStart agentCloseout workspaceResolve",
}
# Long enough that no command's first sentence is cut.
_SUMMARY_CHARS = 200


class SectionedGroup(TyperGroup):
    # Typer keeps the types of the context and the formatter private.
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        # Typer would suggest `call`, which only looks alike.
        if args[0] == "recall":
            ctx.fail("`recall` is an agent's tool. `teamlore search QUESTION` gives its answer.")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(len(name) for name in self.commands)
        for heading, names in SECTIONS.items():
            rows = []
            for name in names.split():
                summary = self.commands[name].get_short_help_str(_SUMMARY_CHARS)
                rows.append((name.ljust(width), summary))
            with formatter.section(heading):
                formatter.write_dl(rows)
