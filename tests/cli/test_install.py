"""teamlore installed outside the checkout. Its dependencies are borrowed, to keep this quick."""

import shutil
import sysconfig

import pytest

from tests.support import installing
from tests.support.machine import Machine, git
from tests.support.transcripts import SAMPLES

pytestmark = pytest.mark.slow


@pytest.fixture
def source(tmp_path):
    copy = installing.copy_sources(tmp_path / "source")
    git(copy, "init", "-q")
    git(copy, "add", ".")
    git(copy, "commit", "-qm", "Copy")
    return copy


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_copy_ingests_and_resumes(tmp_path, source, origin):
    if origin == "wheel":
        requirement = installing.build_wheel(source, tmp_path)
    else:
        requirement = f"git+{source.as_uri()}"
    target = tmp_path / "installed"
    installing.install(requirement, target)
    shutil.rmtree(source)
    dependencies = sysconfig.get_path("purelib")
    python = installing.new_interpreter(tmp_path / "environment", target, dependencies)

    machine = Machine(tmp_path / "user", [python, target / "bin" / "teamlore"])
    try:
        assert machine.json("ingest", SAMPLES, "--repo", "r", "--wait")["jobs"]["succeeded"] == 6
        assert "Honour Retry-After on 429" in machine.run("resume", "--repo", "r").stdout
    finally:
        machine.close()
