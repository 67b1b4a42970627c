"""A token expires, shows when it was last used, and can be replaced."""

import json
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from sqlalchemy import event, update

from teamlore import Client, Conflict, Forbidden, InvalidRequest, Unauthorized
from teamlore.access.keyring import Keyring
from teamlore.access.models import Token
from teamlore.db.base import utc_now
from tests.support.harness import REPO, Harness
from tests.support.machine import Machine, new_checkout
from tests.support.mcp_client import over_stdio, result_of
from tests.support.services import eventually
from tests.support.transcripts import Claude

EVERYTHING = ["read", "write", "review", "operator"]


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).isoformat()


def create(lore, name="ana", capabilities=("read", "write"), **more):
    return lore.call("create_token", name=name, capabilities=capabilities, scopes=["*:*"], **more)


def holder(lore, token):
    return Keyring(lore.database, {}).authenticate(f"Bearer {token['token']}")


def expire(lore, token):
    past = utc_now() - timedelta(seconds=1)
    lore.execute(update(Token).filter_by(id=token["id"]).values(expires_at=past))


def test_expired_token_says_so_and_works_again_once_replaced(lore):
    token = create(lore, expiresAt=in_days(1))
    assert lore.call("whoami", by=holder(lore, token))["expiresAt"] == token["expiresAt"]
    expire(lore, token)

    with pytest.raises(Unauthorized, match=f"expired on .* rotate {token['id']}") as refusal:
        holder(lore, token)
    assert refusal.value.code == "token_expired"
    with pytest.raises(InvalidRequest, match="has passed"):
        lore.call("rotate_token", tokenId=token["id"])
    renewed = lore.call("rotate_token", tokenId=token["id"], expiresAt=in_days(2))
    assert holder(lore, renewed).name == "ana"


def test_expiry_is_in_the_future_and_a_day_lasts_to_its_end(lore):
    with pytest.raises(InvalidRequest, match="has passed"):
        create(lore, expiresAt=in_days(-1))
    assert create(lore, expiresAt="2999-01-31")["expiresAt"].startswith("2999-01-31T23:59:59")


def test_whoami_needs_no_capability(lore):
    token = create(lore, capabilities=["write"])
    assert lore.call("whoami", by=holder(lore, token)) == {
        "name": "ana",
        "capabilities": ["write"],
        "scopes": ["*:*"],
        "expiresAt": None,
    }


def test_rotation_keeps_conversations_and_ends_the_old_secret(lore):
    old = create(lore, expiresAt=in_days(5))
    private = {"scope": "private", "scopeKey": REPO}
    lore.say("Only mine.", by=holder(lore, old), **private)

    new = lore.call("rotate_token", by=holder(lore, old))

    assert [new[name] for name in ("id", "capabilities", "scopes", "expiresAt")] == [
        old[name] for name in ("id", "capabilities", "scopes", "expiresAt")
    ]
    (turn,) = lore.call("list_events", by=holder(lore, new), sessionId="s1", **private)
    assert turn["content"] == "Only mine."
    with pytest.raises(Unauthorized):
        holder(lore, old)
    assert new["token"] not in lore.dump()


def test_rotation_gives_nobody_more_than_they_have(lore):
    ana = holder(lore, create(lore, expiresAt=in_days(5)))
    reader = holder(lore, create(lore, "reader", ["read"]))
    passing = holder(lore, create(lore, "passing", EVERYTHING, expiresAt=in_days(5)))
    operator = holder(lore, create(lore, "ops", ["operator"]))
    before = lore.dump()

    for by, arguments, reason in [
        (ana, {"expiresAt": in_days(6)}, "lasts longer"),
        (ana, {"tokenId": reader.token_id}, "operator"),
        (ana.as_agent(), {}, "Only a person"),
        (reader, {}, "Ask an operator"),
        (passing, {"expiresAt": in_days(6)}, "lasts longer"),
        (passing, {"tokenId": reader.token_id}, "lasts longer"),
        (operator, {"tokenId": ana.token_id}, "lacks the read"),
    ]:
        with pytest.raises(Forbidden, match=reason):
            lore.call("rotate_token", by=by, **arguments)
    with pytest.raises(Forbidden, match="lasts longer"):
        create(lore, "passing", by=passing)
    assert lore.dump() == before


def test_revoked_or_unstored_token_cannot_be_replaced(lore):
    token = create(lore)
    lore.call("revoke_token", tokenId=token["id"])
    with pytest.raises(Conflict, match="revoked"):
        lore.call("rotate_token", tokenId=token["id"])
    with pytest.raises(InvalidRequest, match="not stored"):
        lore.call("rotate_token")


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        (" José Díaz ", "count as one person"),
        ("josé díaz", "another person"),
        ("José  Díaz", "another person"),
        ("Jose\u0301 Di\u0301az", "another person"),
        ("admin", "TEAMLORE_ADMIN_TOKEN"),
        ("Admin", "another person"),
    ],
)
def test_name_that_could_surprise_gets_a_warning(lore, name, warning):
    assert create(lore, "José Díaz")["warnings"] == []
    (given,) = create(lore, name)["warnings"]
    assert warning in given


def test_last_use_is_written_once_a_minute_and_never_by_a_request(lore):
    token = create(lore)
    keyring = Keyring(lore.database, {})
    statements = []
    event.listen(lore.database.engine, "before_cursor_execute", lambda *a: statements.append(a[2]))

    def updates_after_requests():
        statements.clear()
        for _ in range(5):
            keyring.authenticate(f"Bearer {token['token']}")
        assert not any(statement.startswith("UPDATE") for statement in statements)
        keyring.uses.save()
        return sum(statement.startswith("UPDATE") for statement in statements)

    assert updates_after_requests() == 1
    assert updates_after_requests() == 0
    lore.execute(update(Token).values(last_used_at=utc_now() - timedelta(seconds=61)))
    assert updates_after_requests() == 1


@pytest.fixture
def member(shared_laptop, tmp_path):
    """A machine that is signed in. Its `token` is what `token create` printed."""
    machine = Machine(tmp_path / "member", forks=True)
    machine.token = shared_laptop.json(
        "token", "create", "ana", "--scope", "*:*", "--expires", "2w"
    )
    machine.run("login", shared_laptop.address()["url"], token=machine.token["token"])
    yield machine
    machine.close()


@pytest.mark.anyio
async def test_own_rotation_updates_the_login_and_a_running_agent(shared_laptop, member):
    async with over_stdio(member) as agent:
        await result_of(agent, "whoami")
        secret = member.run("token", "rotate").stdout.strip()
        assert (await result_of(agent, "whoami"))["name"] == "ana"

    assert json.loads((member.home / "login.json").read_text())["token"] == secret
    with pytest.raises(Unauthorized):
        Client(shared_laptop.address()["url"], member.token["token"]).call("whoami")
    assert eventually(lambda: shared_laptop.json("token", "list")[-1]["lastUsedAt"], what="a use")


def test_rotating_a_token_from_the_variable_leaves_the_login(shared_laptop, member):
    other = shared_laptop.json("token", "create", "ci", "--scope", "*:*")["token"]
    member.run("token", "rotate", token=other)
    assert json.loads((member.home / "login.json").read_text())["token"] == member.token["token"]


def test_expiry_ends_the_console_and_the_spool_keeps_its_turns(shared_laptop, member, tmp_path):
    checkout = new_checkout(tmp_path / "api", remote=f"https://{REPO}")
    transcript = Claude(cwd=str(checkout)).user("Feed the zebra.").write(tmp_path / "c1.jsonl")
    store = Harness(home=shared_laptop.home)
    url = shared_laptop.address()["url"]

    with httpx.Client(base_url=url, trust_env=False) as browser:
        browser.post("/console/enter", data={"token": member.token["token"]})
        assert browser.get("/console").status_code == 200
        expire(store, member.token)
        assert browser.get("/console").status_code == 401
    store.close()
    assert "expired" in member.run("status", exit_code=1).stderr
    assert "expired" in shared_laptop.run("token", "list").stdout

    member.hook("Stop", checkout, transcript_path=transcript)
    eventually(lambda: b"This token expired" in member.on_disk(), what="the refused upload")
    renewed = shared_laptop.json("token", "rotate", member.token["id"], "--expires", "30d")
    transcript.unlink()
    member.run("login", url, token=renewed["token"])
    member.hook("SessionStart", checkout, session_id="c2")
    member.uploaded()
    (stored,) = shared_laptop.client().call(
        "list_events", scopeKey=REPO, sessionId="claude_code:c1"
    )
    assert stored["content"] == "Feed the zebra."


@pytest.mark.parametrize("when", ["soon", "0d", "2020-01-01", "2027-02-30", "9999-12-31"])
def test_bad_expiry_makes_no_token(shared_laptop, when):
    options = ("--scope", "*:*", "--expires", when)
    assert "xpir" in shared_laptop.run("token", "create", "never", *options, exit_code=1).stderr
    assert "never" not in [token["name"] for token in shared_laptop.client().call("list_tokens")]
