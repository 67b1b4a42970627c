"""What `doctor` says about an agent is true of its real program."""

import json
import subprocess

import pytest
import tomlkit

from teamlore_cli.agents import find_agent
from tests.agents import programs, scenario
from tests.support.machine import git


def test_healthy_conversation_is_reported_and_gives_no_warning(sandbox, shop, driver):
    sandbox.set_up(shop, driver)
    sandbox.converse(driver, shop, scenario.PROMPT, scenario.steps(driver, shop))
    sandbox.uploaded()

    title = find_agent(driver.id).title
    findings = sandbox.json("doctor", cwd=shop)
    summary, *warnings = [found["detail"] for found in findings if found["name"] == title]
    assert summary.startswith("Set up here. Its hooks last sent turns")
    # The tests get past an agent's dialogs of trust with an option, which `doctor` cannot see.
    assert warnings in ([], ["It skips the hooks here."])


def hooks_that_codex_lists(sandbox, driver, folder):
    """Ask Codex's own server, as its dialog does before it saves the person's trust."""
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "t", "version": "1"}}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    ]
    with subprocess.Popen(
        [programs.path_of(driver), "app-server"],
        cwd=folder,
        env=sandbox.environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        for message in messages:
            print(json.dumps(message), file=server.stdin, flush=True)
        answer = next(line for line in map(json.loads, server.stdout) if line.get("id") == 2)
    [listing] = answer["result"]["data"]
    assert listing["warnings"] == []
    return listing["hooks"]


@pytest.mark.agents("codex")
def test_doctor_agrees_with_codex_on_which_hooks_are_trusted(sandbox, shop, driver):
    def advice(folder):
        findings = sandbox.json("doctor", cwd=folder)
        return [found["fix"] for found in findings if found["name"] == "Codex" and found["fix"]]

    def trust_statuses(folder):
        return {hook["trustStatus"] for hook in hooks_that_codex_lists(sandbox, driver, folder)}

    sandbox.set_up(shop, driver)
    worktree = shop.parent / "worktree"
    git(shop, "worktree", "add", "-q", worktree)
    driver.configure(sandbox.folder, shop, sandbox.model.url)
    assert trust_statuses(shop) == {"untrusted"}
    assert "/hooks" in advice(shop)[0]

    hooks = hooks_that_codex_lists(sandbox, driver, shop)
    state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
    with (sandbox.folder / ".codex/config.toml").open("a") as config:
        tomlkit.dump({"hooks": {"state": state}}, config)
    for folder in (shop, worktree):
        assert trust_statuses(folder) == {"trusted"}
        assert advice(folder) == []

    hooks_file = shop / find_agent("codex").hooks.file
    hooks_file.write_text(hooks_file.read_text().replace('"timeout": 15', '"timeout": 20', 1))
    assert trust_statuses(shop) == {"trusted", "modified"}
    assert "/hooks" in advice(shop)[0]
