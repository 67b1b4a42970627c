"""The rules by which sleep compares two claims, and finds entities in a text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamlore.graph.extraction import extract
from teamlore.memories.claims import Claim, Verdict, compare, judge


def verdict(old_text, new_text):
    """Judge two claims as sleep does: only if the new one would find the old one by a key."""
    old = Claim(old_text)
    new = Claim(new_text)
    if set(old.keys).isdisjoint(new.keys):
        return None
    return judge(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The API timeout is 30 seconds.", "The API timeout is now 60 seconds."),
        ("The API timeout is 30 seconds.", "Raised the API timeout from 30 to 60 seconds."),
        ("Tokens expire after 15m", "Tokens expire after 20m."),
        ("Billing uses MySQL.", "Billing now uses Postgres instead of MySQL."),
        ("Use npm for installs.", "We use pnpm rather than npm for installs."),
        ("The minimum temperature is -5.", "The minimum temperature is 5."),
        ("Tracing is on in staging.", "Tracing is off in staging."),
        ("Deploys need a second approval.", "Deploys no longer need a second approval."),
        ("The importer doesn’t retry timeouts.", "The importer retries timeouts."),
        ("Always squash commits on merge.", "Never squash commits on merge."),
        ("Mock the clock in tests.", "Don't mock the clock in tests."),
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
        ("Web calls to auth time out after 2 s.", "Auth calls to web time out after 9 s."),
        ("The heap is 2 GB before compaction.", "The heap is 1 GB after compaction."),
        ("The VAT rate in AT is 20%.", "The VAT rate in BE is 21%."),
        ("The quota for plan A is 5.", "The quota for plan I is 50."),
        ("The quota for us is 5.", "The quota for US is 50."),
        ("The limit is 5 for reads.", "The limit is 9 for writes."),
        ("The limit is 100 per minute.", "The limit is 1000 per hour."),
        ("The link speed is 8 Mb.", "The link speed is 1 MB."),
        ("The TTL is 5. That is for staging.", "The TTL is 60. That is for production."),
        ("Staging: the TTL is 5.", "Production: the TTL is 60."),
        ("Retry if the status is 429.", "Retry if the status is 503."),
        ("Skip rows whose count is 0.", "Skip rows whose count is 1."),
        ("The backup runs at 02:00.", "The backup runs at 14:00."),
        ("The gateway listens on port 80.", "The gateway listens on port 443."),
        ("We use Jest for tests.", "We use Playwright for tests."),
        ("The API is HIPAA-compliant.", "The API is Python-based."),
        ("It is 5.", "It is 6."),
        ("Page us when the job is running.", "Page us when the job is not running."),
        ("Some jobs are retried.", "Some jobs are not retried."),
        ("Count the hosts responding.", "Count the hosts not responding."),
        ("The cache is warm.", "The cache is not always warm."),
        ("Billing uses MySQL.", "Billing uses Stripe instead of PayPal."),
        ("The retry limit is not 3.", "The retry limit is not 5."),
        ("Le délai est de 5 s avant le test.", "Le délai est de 9 s après le test."),
    ],
)
def test_what_can_both_hold_is_left(old, new):
    assert verdict(old, new) in (None, Verdict.MAY_CONTRADICT)
    assert verdict(new, old) in (None, Verdict.MAY_CONTRADICT)
    assert compare(old, new).kind != "duplicate"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Testerna får inte köras mot databasen.", "Testerna får köras mot databasen."),
        ("Älä aja migraatioita perjantaina.", "Aja migraatioita perjantaina."),
        ("Ne déployez pas le vendredi soir.", "Déployez le vendredi soir."),
        ("Nepoužívej transakce v importu dat.", "Používej transakce v importu dat."),
        ("Cuma günü üretime dağıtım yapma.", "Cuma günü üretime dağıtım yap."),
        ("Jangan jalankan migrasi di produksi.", "Jalankan migrasi di produksi."),
        ("Không chạy kiểm thử trên máy chủ thật.", "Chạy kiểm thử trên máy chủ thật."),
        ("Μην κάνεις deploy την Παρασκευή.", "Κάνεις deploy την Παρασκευή."),
        ("אסור למחוק את הטבלה הישנה", "מותר למחוק את הטבלה הישנה"),
        ("शुक्रवार को डिप्लॉय मत करो", "शुक्रवार को डिप्लॉय करो"),
        ("别在周五部署生产环境", "在周五部署生产环境"),
        ("金曜日は本番にデプロイしない", "金曜日は本番にデプロイする"),
        ("Der Export läuft mit Kundendaten.", "Der Export läuft ohne Kundendaten."),
        ("Der Dienst läuft auf Port 8080.", "Der Dienst läuft auf Port 9090."),
        ("Enable the cache in tests.", "Disable the cache in tests."),
        ("Copy from staging to production.", "Copy from production to staging."),
        ("Delete old branches with -d.", "Delete old branches with -D."),
        ("The API timeout is 90 seconds.", "The API timeout is 2 minutes."),
        ("The API timeout is 30 seconds.", "FYI, the API timeout is 60 seconds."),
        ("The billing database is MySQL.", "The billing database is PostgreSQL."),
    ],
)
def test_what_may_be_an_opposite_is_asked_about(one, other):
    for old, new in ((one, other), (other, one)):
        assert verdict(old, new) is Verdict.MAY_CONTRADICT
        assert compare(old, new).kind not in ("duplicate", "new")


@given(
    words=st.lists(st.text("bcdfgiouž", min_size=1, max_size=8), min_size=1, max_size=30),
    added=st.text("bcdfgiouž", min_size=1, max_size=5),
    place=st.integers(0, 30),
)
def test_no_unknown_word_is_taken_to_change_nothing(words, added, place):
    shorter = " ".join(words)
    longer = " ".join([*words[:place], added, *words[place:]])
    assert judge(Claim(shorter), Claim(longer)) in (None, Verdict.MAY_CONTRADICT)
    assert compare(shorter, longer).kind != "duplicate"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The API timeout is 30 seconds.", "the  api timeout is 30 seconds"),
        ("Use pnpm for installs.", "For installs, always use `pnpm`."),
        ("Don’t mock the clock.", "Please do not mock the clock!"),
        ("Prüfe die Größe.", "Pru\u0308fe die Gro\u0308ße."),
        ("部署之前必须运行迁移。", "部署之前必须运行迁移！"),
    ],
)
def test_repeat(old, new):
    assert verdict(old, new) is Verdict.REPEATS


def test_extraction():
    extraction = extract(
        "Billing depends on the auth service. Then getUser() is defined in src/auth/user.ts, "
        "so ask @platform. Run pip install httpx. Search does not use Redis. "
        "That package is old, so install the other."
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


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Good call, let me open the PR.", ["PR"]),
        ("Workers call Redis.", ["Workers", "Redis"]),
        ("Billing is part of Core.", ["Billing", "Core"]),
        ("Keep @README.md and @cli/README.md alike.", ["README.md", "cli/README.md"]),
        ("Ask @ana about @types/node.", ["@ana", "@types/node"]),
    ],
)
def test_extraction_from_the_words_of_a_conversation(text, names):
    assert [entity.name for entity in extract(text).entities.values()] == names
