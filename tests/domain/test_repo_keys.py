"""One key for the clones of a repo, and what becomes of work under a key that has changed."""

import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from teamlore import Forbidden, InvalidRequest
from teamlore.common.scope_keys import key_for_path, literal_key
from teamlore.local import checkout
from tests.support.harness import AGENT
from tests.support.machine import git, new_checkout
from tests.support.migrations import run_migration
from tests.support.transcripts import Claude

CLONES = {
    "github.com/orbit/billing": [
        "git@github.com-oss:orbit/billing.git",
        "git@github-oss:Orbit/Billing.git",
        "oss_github:orbit/billing.git",
        "ssh://git@github.com_2/orbit/billing",
        "https://www.github.com/orbit/billing",
    ],
    "bitbucket.org/orbit/billing": [
        "git@bitbucket.org-oss:orbit/billing.git",
        "ssh://git@altssh.bitbucket.org:443/orbit/billing.git",
    ],
    "dev.azure.com/orbit/back%20office/billing": [
        "https://orbit@dev.azure.com/orbit/Back%20Office/_git/billing",
        "git@ssh.dev.azure.com:v3/Orbit/Back%20Office/billing",
        "https://orbit.visualstudio.com/DefaultCollection/Back%20Office/_git/billing",
        "orbit@vs-ssh.visualstudio.com:v3/orbit/Back%20Office/billing",
    ],
    "dev.azure.com/orbit/billing/billing": [
        "https://dev.azure.com/orbit/_git/billing",
        "https://orbit.visualstudio.com/_git/billing",
    ],
    "code.orbit.test/pay/billing": [
        "https://me@code.orbit.test/scm/pay/billing.git",
        "https://code.orbit.test:8443/bitbucket/scm/pay/billing.git",
        "ssh://git@code.orbit.test:7999/pay/billing.git",
    ],
}
AZURE_HTTPS = "dev.azure.com/orbit/Pay/_git/billing"
AZURE_SSH = "ssh.dev.azure.com/v3/orbit/Pay/billing"
AZURE = "dev.azure.com/orbit/pay/billing"


@pytest.mark.parametrize(("key", "remotes"), CLONES.items())
def test_clones_of_a_repo_share_a_key(key, remotes):
    assert {checkout.key_of_remote(remote) for remote in remotes} == {key}


@pytest.mark.parametrize(
    "remote",
    [
        "git@github.orbit.test:pay/Billing.git",
        "git@gitlab:pay/Billing.git",
        "git@my-gitlab.com:pay/Billing.git",
        "https://gitlab.com/scm/pay/billing",
        "https://code.orbit.test/scm/billing",
    ],
)
def test_lookalikes_keep_their_own_key(remote):
    assert checkout.key_of_remote(remote) == literal_key(remote)


@pytest.mark.parametrize("remote", ["/srv/git/api.git", "../api", r"C:\git\api", "hg::api", ""])
def test_local_remote_gives_no_key(remote):
    assert checkout.key_of_remote(remote) is None


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
@pytest.mark.parametrize(
    ("host", "real_host"),
    [
        ("hub", "github.com"),
        ("oss.github.com", "github.com"),
        ("github-corp", "code.orbit.test"),
        ("eu-forge", "eu-forge.orbit.test"),
        ("us-forge", "us-forge"),
        ("code.orbit.test", "code.orbit.test"),
        ("tunnel", "tunnel"),
    ],
)
def test_alias_is_looked_up_in_the_ssh_configuration(host, real_host, encoding, newline):
    folder = Path.home() / ".ssh"
    (folder / "more").mkdir(parents=True)
    (folder / "more" / "corp").write_text('host github-corp\n  hostname="Code.Orbit.test"\n')
    (folder / "config").write_text(
        "Include more/* missing config\n"
        "Host hub oss.github.com  # The second account.\n"
        "\tHostName ssh.github.com\n"
        "Host *-forge !us-*\n  HostName %h.orbit.test\n"
        "Host code.orbit.test\n  HostName bastion.orbit.test\n"
        "Host tunnel\n  HostName 127.0.0.1\n"
        "Match exec true\n  HostName matched.orbit.test\n",
        encoding=encoding,
        newline=newline,
    )
    assert checkout.key_of_remote(f"git@{host}:pay/api.git") == f"{real_host}/pay/api"


def test_drive_letter_and_slashes_do_not_change_a_key():
    keys = {checkout.repo_key(path) for path in (r"D:\src\Pay", "d:\\src\\Pay\\", "d:/src/Pay")}
    assert len(keys) == 1
    assert checkout.repo_key(r"E:\src\Pay") not in keys


@pytest.mark.parametrize("remote", ["git@github.com:orbit/billing.git", None])
def test_removed_folder_belongs_to_the_checkout_that_it_lay_in(tmp_path, remote):
    main = new_checkout(tmp_path / "billing", remote)
    worktree = main / "trees" / "fix"
    git(main, "worktree", "add", "-q", worktree)
    shutil.rmtree(worktree)
    for removed in (worktree, main / "gone" / "deep", main / ("x" * 300)):
        assert checkout.repo_key(str(removed)) == checkout.repo_key(str(main))


def test_removed_project_does_not_belong_to_a_repo_of_dotfiles():
    removed = str(new_checkout(Path.home(), "git@github.com:me/dotfiles.git").resolve() / "diary")
    assert checkout.repo_key(removed) == key_for_path(removed)


def sessions(lore, key, **arguments):
    listed = lore.call("list_sessions", scopeKey=key, **arguments)
    return {session["sessionId"] for session in listed}


def test_upgraded_store_answers_to_the_old_key_and_the_new(lore):
    old_keys = {key: literal_key(remotes[0]) for key, remotes in CLONES.items()}
    for old_key in old_keys.values():
        lore.say("Round the totals.", scopeKey=old_key, session="before")
        lore.call("remember", scope="local", scopeKey=old_key, key="port", content="8100")

    run_migration(lore, "0010")

    for key, old_key in old_keys.items():
        lore.say("Now the taxes.", scopeKey=key, session="after")
        assert sessions(lore, key) == sessions(lore, old_key) == {"before", "after"}
        assert lore.call("get_memory", scope="local", scopeKey=key, key="port")["content"] == "8100"


def test_busiest_of_a_repos_old_scopes_gets_the_new_key(lore):
    lore.say("One.", scopeKey=AZURE_HTTPS, session="https")
    lore.say("Two.", scopeKey=AZURE_SSH, session="ssh-1")
    lore.say("Three.", scopeKey=AZURE_SSH, session="ssh-2")

    run_migration(lore, "0010")

    assert sessions(lore, AZURE) == sessions(lore, AZURE_SSH) == {"ssh-1", "ssh-2"}
    assert sessions(lore, AZURE_HTTPS) == {"https"}
    with pytest.raises(InvalidRequest, match="one scope"):
        lore.call("migrate_scope", fromScopeKey=AZURE_SSH, toScopeKey=AZURE, dryRun=False)


def test_grant_and_workspace_with_the_old_key_still_serve(lore):
    lore.say("Round the totals.", scopeKey=AZURE_SSH)
    lore.call("upsert_workspace_profile", workspaceKey="shop")
    lore.call("upsert_workspace_member", workspaceKey="shop", name="billing", scopeKey=AZURE_SSH)
    agent = replace(AGENT, scopes=frozenset({f"repo:{AZURE_SSH}"}))

    run_migration(lore, "0010")

    assert sessions(lore, AZURE, by=agent) == {"s1"}
    assert [scope["scopeKey"] for scope in lore.call("list_scopes", by=agent)] == [AZURE]
    assert lore.call("resolve_workspace", workspaceKey="shop", scopeKey=AZURE)["enabled"]
    with pytest.raises(Forbidden):
        sessions(lore, "dev.azure.com/orbit/pay/payroll", by=agent)


def test_rename_that_names_the_old_key_still_applies(open_lore):
    lore = open_lore(scope_aliases=f"{AZURE_SSH}=billing")
    lore.say("Round the totals.", scopeKey=AZURE)
    assert sessions(lore, "billing") == {"s1"}


def test_first_remote_hides_nothing_and_the_named_command_moves_the_work(shared_laptop, tmp_path):
    folder = new_checkout(tmp_path / "it's mine")
    old_key = checkout.repo_key(str(folder))
    conversation = Claude("first", cwd=str(folder)).user("Sketch the ledger.").assistant("Done.")
    transcript = conversation.write(tmp_path / "first.jsonl")
    shared_laptop.run("ingest", transcript, "--wait")
    git(folder, "remote", "add", "origin", "github-oss:orbit/ledger.git")

    before = shared_laptop.run("resume", cwd=folder)
    assert "Sketch the ledger." in before.stdout
    assert shared_laptop.run("search", "ledger", cwd=folder).stderr == before.stderr
    program, *arguments = shlex.split(before.stderr.splitlines()[-1])
    assert program == "teamlore"
    shared_laptop.run(*arguments, "--yes", cwd=folder)

    # The conversation goes on, and its cursor still has the old key.
    conversation.user("Add the accounts.").write(transcript)
    shared_laptop.run("ingest", transcript, "--wait")
    after = shared_laptop.run("resume", cwd=folder)
    assert "github.com/orbit/ledger" in after.stdout
    assert "Add the accounts." in after.stdout
    assert after.stderr == ""
    assert "Add the accounts." in shared_laptop.run("resume", "--repo", old_key).stdout


def test_newer_work_leads_and_the_former_key_is_still_named(shared_laptop, tmp_path):
    folder = new_checkout(tmp_path / "stock", "git@ssh.dev.azure.com:v3/orbit/Pay/stock")
    old_key = "ssh.dev.azure.com/v3/orbit/Pay/stock"
    older = Claude("older", cwd=str(folder)).user("Count the shelves.").write(tmp_path / "a.jsonl")
    newer = Claude("newer", cwd=str(folder)).user("Label the boxes.").write(tmp_path / "b.jsonl")
    shared_laptop.run("ingest", older, "--repo", old_key)
    shared_laptop.run("ingest", newer)

    resumed = shared_laptop.run("resume", cwd=folder)
    assert "Label the boxes." in resumed.stdout
    assert f"earlier work under {old_key}." in resumed.stderr


def test_submodule_with_no_session_resumes_the_repo_around_it(shared_laptop, tmp_path):
    library = new_checkout(tmp_path / "library")
    app = new_checkout(tmp_path / "app", "git@github.com:orbit/app.git")
    git(app, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "vendor")
    outer = Claude("outer", cwd=str(app)).user("Patch the parser.").write(tmp_path / "a.jsonl")
    shared_laptop.run("ingest", outer)
    assert "Patch the parser." in shared_laptop.run("resume", cwd=app / "vendor").stdout

    inner = Claude("inner", cwd=str(app / "vendor")).user("Tag it.").write(tmp_path / "b.jsonl")
    shared_laptop.run("ingest", inner)
    assert "Tag it." in shared_laptop.run("resume", cwd=app / "vendor").stdout
