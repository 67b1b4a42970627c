"""A good request for every operation, against a store that holds some of everything."""

from teamlore_gateway.registry import OPERATIONS
from tests.gateway.test_isolation import OWNER, TEAM_WIDE, fill, requests


def fill_and_list_requests(lore):
    """Return the arguments by operation, in an order in which the calls succeed."""
    in_repo = requests(fill(lore))
    token = {"tokenId": lore.call("create_token", **TEAM_WIDE["create_token"])["id"]}
    lore.say("Forget this.", session="regretted", by=OWNER)
    first = {
        "whoami": {},
        "estimate_batch": {"windows": 1, "turns": 1, "textBytes": 1},
        "create_batch": {"budgetUsd": 1},
        "get_tool_definitions": {"format": "openai"},
        "share_session": in_repo["share_session"],
        "forget_session": {"sessionId": "regretted", "dryRun": False},
        "rotate_token": token,
        "revoke_token": token,
    }
    last = {
        "purge_text": {"leakedText": "the zebra is not fed", "dryRun": False},
        "purge_person": {"name": OWNER.name, "dryRun": False},
    }
    # A name keeps its first place and takes its last value.
    every = first | in_repo | TEAM_WIDE | first | last
    assert every.keys() == OPERATIONS.keys()
    return every
