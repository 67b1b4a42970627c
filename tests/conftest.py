import gc
import os
import shutil
import zlib

import pytest
from hypothesis import HealthCheck, settings

from teamlore.schema.migrate import open_database
from teamlore.settings import load_settings
from tests.support import services, statement_cache
from tests.support.harness import Harness
from tests.support.machine import MODEL_CACHE, Machine, Team
from tests.support.provider import ScriptedProvider

IS_CI = os.environ.get("CI", "").lower() == "true"
ALL_ON_POSTGRESQL = os.environ.get("ALL_ON_POSTGRESQL", "").lower() == "true"
# Every test of a store runs on SQLite. These run on PostgreSQL too, since they lean on locks or
# on SQL that differs between the two.
ALWAYS_ON_BOTH_DATABASES = (
    "tests/blame/test_storage.py",
    "tests/domain/test_expiry_migration.py",
    "tests/domain/test_migrations.py",
    "tests/domain/test_renaming.py",
    "tests/domain/test_scopes.py",
    "tests/domain/test_transfer.py",
    "tests/erasure/",
    "tests/gateway/test_corrections.py",
    "tests/gateway/test_evidence.py",
    "tests/gateway/test_redistill.py",
    "tests/jobs/",
    "tests/promises/",
    "tests/review/test_erasure.py",
    "tests/search/test_concurrent_writers.py",
    "tests/search/test_indexes.py",
    "tests/spend/",
)
# CI adds these, which between them call every operation and open the console's reading pages.
ON_BOTH_DATABASES_IN_CI = (
    "tests/console/test_reading.py",
    "tests/gateway/test_isolation.py",
    "tests/gateway/test_statement_counts.py",
)
# It also adds one in so many of the rest, always the same ones. All of them would take too long.
SAMPLED_ONE_IN = 4
# These are too slow for that sample.
NEVER_SAMPLED = (
    "tests/capture/",
    "tests/console/test_review_pages.py",
    "tests/dialects/test_contextforge_client.py",
    "tests/gateway/test_read_only.py::test_request_with_bad_arguments",
)
# A test that uses one of these starts a server or a `teamlore` process.
PROCESS_FIXTURES = frozenset(
    """browser either_mode laptop machine postgres redis running_laptop shared_laptop team
    tls_redis""".split()
)

os.environ["HF_HOME"] = MODEL_CACHE
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
statement_cache.share_between_engines()


def unavailable(reason):
    """Skip on a laptop, and fail in CI, which must run everything."""
    if IS_CI:
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def started(kind, *arguments):
    try:
        return kind(*arguments).start()
    except services.MissingProgram as missing:
        unavailable(f"{missing}, so the tests that need it cannot run")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Choose the tests, mark the quick ones, and put the slow ones first, so none is left last."""
    node_ids = {item.nodeid for item in items}
    config.hook.pytest_deselected(items=[item for item in items if is_left_out(item, node_ids)])
    items[:] = [item for item in items if not is_left_out(item, node_ids)]
    for item in items:
        if is_quick(item):
            item.add_marker("quick")
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


def pytest_collection_finish():
    # Full collections would otherwise walk every imported library, again and again.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests often wait, so one more process than there are cores keeps them all busy."""
    return os.cpu_count() + 1


def is_left_out(test, node_ids):
    """Say whether this is a test's run on PostgreSQL, and its run on SQLite is enough."""
    name, _, parameters = test.nodeid.partition("[")
    if "database_url" not in test.fixturenames or "postgresql" not in parameters:
        return False
    if f"{name}[{parameters.replace('postgresql', 'sqlite')}" not in node_ids:
        return False
    if ALL_ON_POSTGRESQL or name.startswith(ALWAYS_ON_BOTH_DATABASES):
        return False
    if not IS_CI or name.startswith(NEVER_SAMPLED):
        return True
    is_sampled = zlib.crc32(test.nodeid.encode()) % SAMPLED_ONE_IN == 0
    return not (is_sampled or name.startswith(ON_BOTH_DATABASES_IN_CI))


def is_quick(test):
    if test.get_closest_marker("slow") or "postgresql" in test.name:
        return False
    return PROCESS_FIXTURES.isdisjoint(test.fixturenames)


def pytest_terminal_summary(terminalreporter):
    reasons = [report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])]
    for reason in dict.fromkeys(reasons):
        terminalreporter.write_line(f"{reason} ({reasons.count(reason)})")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("TEAMLORE_", "CODEX_", "CLAUDE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def postgres():
    server = started(services.Postgres)
    yield server
    server.remove()


@pytest.fixture
def redis():
    server = started(services.Redis)
    yield server
    server.stop()


@pytest.fixture
def tls_redis(tmp_path):
    server = started(services.TlsRedis, tmp_path)
    yield server
    server.stop()


@pytest.fixture
def pgbouncer(postgres):
    server = started(services.PgBouncer, postgres)
    yield server
    server.stop()


@pytest.fixture
def provider():
    with ScriptedProvider() as server:
        yield server


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    """An empty store to copy, which is much quicker than migrating for each test."""
    path = tmp_path_factory.mktemp("template") / "teamlore.db"
    migrate_template(f"sqlite:///{path}")
    return path


@pytest.fixture(scope="session")
def migrated_postgres(postgres):
    url = postgres.new_database()
    migrate_template(url)
    return url


def migrate_template(url):
    open_database(load_settings(database_url=url)).close()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """A store with the current schema and no rows."""
    if request.param == "sqlite":
        shutil.copy(request.getfixturevalue("migrated_sqlite"), tmp_path / "teamlore.db")
        yield f"sqlite:///{tmp_path}/teamlore.db"
    else:
        postgres = request.getfixturevalue("postgres")
        url = postgres.new_database(like=request.getfixturevalue("migrated_postgres"))
        yield url
        postgres.drop_database(url)


@pytest.fixture(params=["sqlite", "postgresql"])
def blank_database_url(request, tmp_path):
    """A database with no tables."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/blank.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def open_lore(database_url):
    opened = []

    def open_one(**settings):
        opened.append(Harness(database_url=database_url, **settings))
        return opened[-1]

    yield open_one
    for harness in opened:
        harness.close()


@pytest.fixture
def lore(open_lore):
    return open_lore()


@pytest.fixture
def laptop(tmp_path):
    machine = Machine(tmp_path / "laptop", forks=True)
    yield machine
    machine.close()


@pytest.fixture(scope="module")
def shared_laptop(tmp_path_factory):
    """One running embedded gateway for a module's tests, which keep to their own repos."""
    machine = Machine(tmp_path_factory.mktemp("laptop"), forks=True)
    machine.start_embedded_gateway()
    yield machine
    machine.close()


@pytest.fixture
def team(tmp_path, postgres, migrated_postgres, redis):
    """PostgreSQL and Redis are up. The test starts the gateways and workers that it wants."""
    database_url = postgres.new_database(like=migrated_postgres)
    machine = Team(tmp_path / "team", database_url, redis.url, forks=True)
    yield machine
    machine.close()


@pytest.fixture(params=["embedded", "team"])
def either_mode(request):
    """A machine whose commands reach a working deployment, with real embeddings."""
    machine = request.getfixturevalue("laptop" if request.param == "embedded" else "team")
    machine.settings["embedding_model"] = None
    if request.param == "team":
        machine.start_worker()
        machine.start_gateway()
    else:
        machine.start_embedded_gateway()
    return machine


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"
