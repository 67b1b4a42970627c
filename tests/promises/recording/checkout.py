"""Install teamlore in checkouts, and save the files that this adds."""

import os
import sys
from contextlib import closing
from pathlib import Path
from unittest import mock

import anyio

from tests.promises import files, placeholders
from tests.promises.sample import REMOTE
from tests.support.machine import Machine, new_checkout
from tests.support.mcp_client import over_stdio

_AGENTS = ("claude-code", "codex", "cursor")
_GIT_HOOKS = ("post-commit", "post-merge", "pre-commit", "post-checkout")


def record(draft, scratch):
    # The files name `teamlore` if it is on the PATH, and this machine's Python if not.
    programs = Path(sys.executable).parent
    paths = {"on-path": f"{programs}{os.pathsep}{os.defpath}", "off-path": os.defpath}
    with closing(Machine(scratch / "home")) as machine:
        for name, path in paths.items():
            checkout = new_checkout(scratch / name, REMOTE)
            with mock.patch.dict(os.environ, PATH=path):
                _install(machine, checkout)
            _save(checkout, draft / f"checkout-{name}.json")

        checkout = new_checkout(scratch / "notes", REMOTE)
        machine.run("notes", "init", cwd=checkout)
        anyio.run(_stage_a_proposal, machine, checkout)
        _save(checkout, draft / "checkout-notes.json")


def _install(machine, checkout):
    machine.run("setup", "--yes", *[f"--agent={agent}" for agent in _AGENTS], cwd=checkout)
    machine.run("git-hooks", "install", *[f"--hook={hook}" for hook in _GIT_HOOKS], cwd=checkout)


async def _stage_a_proposal(machine, checkout):
    section = {
        "operation": "append_section",
        "path": "conventions.md",
        "heading": "Webhook bodies",
        "heading_level": 2,
        "content": "## Webhook bodies\n\nThey can hold card details, so they are not logged.\n",
    }
    proposal = {
        "intent": "update_conventions",
        "operations": [section],
        "sources": [{"type": "user", "ref": "the first prompt"}],
    }
    async with over_stdio(machine, "--profile", "markdown", cwd=checkout) as client:
        answer = await client.call_tool("memory_propose_update", proposal)
    assert "staged" in str(answer.content), answer.content


def _save(checkout, target):
    git_folder = checkout / ".git"
    paths = [path for path in checkout.rglob("*") if not path.is_relative_to(git_folder)]
    paths += [git_folder / "hooks" / hook for hook in _GIT_HOOKS]
    regular_files = [path for path in paths if path.is_file()]
    texts = placeholders.saved(checkout, regular_files, placeholders.of_checkout())
    files.write_json(target, texts)
