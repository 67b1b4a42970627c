import pytest
from sqlalchemy import select

from teamlore import InvalidRequest
from teamlore.common.scope_keys import normalise_key
from teamlore.local import checkout
from teamlore.scopes.models import Scope
from tests.support.harness import AGENT
from tests.support.machine import git, new_checkout


@pytest.mark.parametrize(
    "remote",
    [
        "git@github.com:acme/api.git",
        "https://github.com/Acme/API/",
        "https://deploy:p@ss@github.com/acme/api.git",
        "ssh://git@ssh.github.com:443/acme/api.git",
        "github.com/acme/api.git",
    ],
)
def test_every_spelling_of_a_remote_is_one_key(remote):
    assert normalise_key(remote) == "github.com/acme/api"


@pytest.mark.parametrize("key", ["demo", "team:web", "path:0123456789abcdef:api", "git.corp/A/B"])
def test_other_keys_stay_as_they_are(key):
    assert normalise_key(key) == key


@pytest.mark.parametrize("remote", ["git@github.com:acme/api.git", None])
def test_worktrees_and_subfolders_share_a_key_and_a_namesake_does_not(tmp_path, remote):
    main = new_checkout(tmp_path / "one" / "api", remote)
    namesake = new_checkout(tmp_path / "two" / "api")
    git(main, "worktree", "add", "-q", tmp_path / "tree")
    (main / "src").mkdir()

    keys = {checkout.repo_key(str(folder)) for folder in (main, main / "src", tmp_path / "tree")}
    assert len(keys) == 1
    assert checkout.repo_key(str(namesake)) not in keys


def test_repos_get_paths_and_a_clash_gets_a_suffix(lore):
    for key in ("github.com/acme/my.api", "github.com/acme/my_api", "notes"):
        lore.call("remember", scopeKey=key, content="x")
    assert lore.rows(select(Scope.path).where(Scope.type == "repo").order_by(Scope.id)) == [
        "global/project:acme/repo:my-api",
        "global/project:acme/repo:my-api-2",
        "global/repo:notes",
    ]


def test_local_scope_belongs_to_its_owner(lore):
    lore.call("remember", scope="local", key="editor", content="vim")
    assert lore.call("get_memory", scope="local", key="editor")["content"] == "vim"
    assert lore.call("get_memory", by=AGENT, scope="local", key="editor") is None


def test_gateway_never_opens_a_path(lore, tmp_path):
    folder = new_checkout(tmp_path / "api", "git@github.com:acme/api.git")
    with pytest.raises(InvalidRequest) as refusal:
        lore.call("search", scopeKey=None, repoPath=str(folder), query="x")
    assert refusal.value.code == "scope_required"
