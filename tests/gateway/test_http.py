import json
import re
import urllib.error
import urllib.request

import pytest

import teamlore
from teamlore import Client
from teamlore.common import limits
from teamlore_gateway.registry import OPERATIONS
from tests.support.machine import new_checkout
from tests.support.services import free_port


def send(machine, path, body=None, token="token"):
    """Return the status and JSON of a raw request. The token "token" stands for the real one."""
    address = machine.address()
    if token == "token":
        token = address["token"]
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    request = urllib.request.Request(address["url"] + path, body, headers)
    try:
        response = urllib.request.urlopen(request)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, json.load(response)


@pytest.mark.parametrize(
    ("path", "body", "token", "status", "code"),
    [
        ("/v1/status", b"{}", None, 401, "unauthorized"),
        ("/v1/status", b"{}", "wrong-é", 401, "unauthorized"),
        ("/mcp", b"{}", None, 401, "unauthorized"),
        ("/mcp?profile=nope", b"{}", "token", 400, "unknown_profile"),
        ("/v1/serch", b"{}", "token", 404, "unknown_operation"),
        ("/v2/search", b"{}", "token", 404, "not_found"),
        ("/v1/search", None, "token", 405, "method_not_allowed"),
        ("/v1/search", b"{", "token", 400, "invalid_json"),
        ("/v1/search", b"\xff\xfe\xfd", "token", 400, "invalid_json"),
        ("/v1/search", b"[]", "token", 400, "invalid_request"),
        ("/v1/search", b'{"scopeKey":"r"}', "token", 400, "invalid_request"),
        ("/v1/search", b'{"query":"x"}', "token", 400, "scope_required"),
        ("/v1/get_job", b'{"jobId":"x"}', "token", 404, "job_not_found"),
        ("/v1/search", b"[" * 100_000, "token", 413, "limit_exceeded"),
        ("/v1/search", b'{"query":"%s"}' % (b"x" * 10_001), "token", 413, "limit_exceeded"),
        ("/v1/search", b" " * (limits.BODY_BYTES + 1), "token", 413, "limit_exceeded"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_request_gets_a_stable_code(shared_laptop, path, body, token, status, code):
    actual_status, reply = send(shared_laptop, path, body, token)
    assert (actual_status, reply["error"]["code"]) == (status, code)


def test_health_and_openapi_need_no_token(shared_laptop):
    assert send(shared_laptop, "/healthz", token=None) == (200, {"ok": True})
    _, document = send(shared_laptop, "/openapi.json", token=None)
    assert set(document["paths"]) == {f"/v1/{name}" for name in OPERATIONS}
    schemas = document["components"]["schemas"]
    assert schemas["AppendEvents"]["required"] == ["sessionId", "events"]
    references = re.findall(r'#/components/schemas/([^"]*)', json.dumps(document))
    assert set(references) <= set(schemas)


def test_client_resolves_a_checkout_and_waits_for_a_checkpoint(shared_laptop, tmp_path):
    folder = new_checkout(tmp_path / "web", "git@github.com:acme/web.git")
    client = shared_laptop.client()
    client.call(
        "append_raw", {"sessionId": "s", "role": "user"}, content="Fix the menu.", cwd=folder
    )
    checkpoint = client.call("distill_checkpoint", sessionId="s", scopeKey="github.com/acme/web")

    assert (checkpoint["summaryShort"], checkpoint["throughSeq"]) == ("Fix the menu.", 1)
    by_path = client.call("distill_checkpoint", sessionId="s", repoPath=folder)
    assert by_path["id"] == checkpoint["id"]
    assert client.call("db_info")["tables"]["checkpoints"] == 1


def test_client_raises_typed_errors(shared_laptop):
    with pytest.raises(teamlore.InvalidRequest, match=r"Did you mean scopeKey\?"):
        shared_laptop.client().call("search", query="x", scope_key="r")
    with pytest.raises(teamlore.Unauthorized):
        Client(shared_laptop.address()["url"], "wrong").call("status")
    with pytest.raises(teamlore.Unavailable, match="Cannot reach"):
        Client(f"http://127.0.0.1:{free_port()}").call("status")
    with pytest.raises(teamlore.InvalidRequest, match="TEAMLORE_URL"):
        Client("localhost:80").call("status")
