"""The rules by which sleep compares two claims, and finds entities in a text."""

import pytest

from teamlore.graph.extraction import extract
from teamlore.memories.claims import Claim, Verdict, judge


def verdict(old_text, new_text):
    """Judge two claims as sleep does: only if the new one would find the old one by a key."""
    old = Claim(old_text)
    new = Claim(new_text)
    if set(old.keys).isdisjoint(new.probes):
        return None
    return judge(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The API timeout is 30 seconds.", "The API timeout is now 60 seconds."),
        ("The API timeout is 30 seconds.", "Raised the API timeout from 30 to 60 seconds."),
        ("The timeout for billing is 30s", "Billing timeout is set to 45s"),
        ("billing-api listens on port 8080.", "Update: billing-api listens on port 9090."),
        ("We use npm for packages.", "We use pnpm for packages."),
        ("Billing uses MySQL.", "Billing now uses Postgres instead of MySQL."),
        ("Billing data lives in MySQL.", "We moved billing data to Spanner."),
        ("The search service is owned by Platform.", "The search service is owned by Growth."),
        ("The billing database is MySQL.", "The billing database is PostgreSQL."),
        ("The minimum temperature is -5.", "The minimum temperature is 5."),
        ("User prefers dark mode.", "User prefers light mode."),
        ("Deploys need a second approval.", "Deploys no longer need a second approval."),
    ],
)
def test_changed_fact_replaces(old, new):
    assert verdict(old, new) is Verdict.REPLACES


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Deployed v2.3.0 to production", "Deployed v2.4.0 to production"),
        ("Service 12 listens on port 80.", "Service 13 listens on port 80."),
        ("The timeout is 30 seconds for Billing.", "The timeout is 30 seconds for Search."),
        ("Billing uses MySQL.", "Billing now uses Stripe."),
        ("Billing is owned by Platform.", "Billing is written in Go."),
        ("The payment service is slow.", "The payment service is critical."),
        ("The build took 30 seconds.", "The build took 60 seconds."),
        ("This is memory 17.", "This is memory 18."),
        ("Never commit secrets.", "Never commit binaries."),
        ("Run lint before tests.", "Run tests before lint."),
        ("The API timeout is 30 seconds.", "Is the API timeout 60 seconds?"),
        ("The backup runs every 5 minutes.", "The backup times out after 10 minutes."),
        ("The API is hosted on Fly.", "The API is deployed to Staging."),
        ("The delay from api to db is 5.", "The delay from db to api is 5."),
        ("Never deploy on Friday.", "Can we deploy on Friday?"),
        ("The gateway listens on port 80.", "The gateway also listens on port 443."),
        ("My manager is Alice.", "Her manager is Bob."),
        ("He likes coffee.", "She does not like coffee."),
        ("The limit for files > 10 MB is 5.", "The limit for files < 10 MB is 50."),
        ("Traffic to the gateway is 100 Mbps.", "Traffic from the gateway is 20 Mbps."),
        ("The mobile app runs on iOS.", "The mobile app runs on Android."),
        ("One cause of the outage is DNS.", "One cause of the outage is BGP."),
        ("Tests pass with the cache.", "Tests pass without the cache."),
        ("Use C++ here.", "Use C# here."),
        ("The retry limit must be > 3", "The retry limit must be < 3"),
        ("🙂", "🙁"),
        ("a " * 1_500 + "ends one way", "a " * 1_500 + "ends another"),
    ],
)
def test_what_can_both_hold_is_left(old, new):
    assert verdict(old, new) in (None, Verdict.MAY_CONTRADICT)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The API timeout is 30 seconds.", "Reminder: the API timeout is 30 seconds"),
        ("Use pnpm for installs.", "For installs, always use pnpm."),
        ("部署之前必须运行迁移。", "部署之前必须运行迁移！"),
    ],
)
def test_repeat(old, new):
    assert verdict(old, new) is Verdict.REPEATS


def test_extraction():
    extraction = extract(
        "Billing depends on the auth service. Then getUser() is defined in src/auth/user.ts, "
        "so ask @platform. Run pip install httpx. Search does not use Redis."
    )
    assert {entity.name: entity.type for entity in extraction.entities.values()} == {
        "Billing": "name",
        "auth service": "service",
        "getUser": "symbol",
        "src/auth/user.ts": "file",
        "@platform": "person",
        "httpx": "package",
        "Redis": "name",
    }
    stated = {link for link in extraction.links if link.type != "mentioned_with"}
    assert stated == {
        ("billing", "auth service", "depends_on"),
        ("getuser", "src/auth/user.ts", "part_of"),
    }
