"""teamlore installed outside the checkout. Its dependencies are borrowed, to keep this quick."""

import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.machine import Machine, git
from tests.support.transcripts import ROOT, SAMPLES


def run(*command):
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for name in ("shared", "services", "workers"):
        shutil.copytree(ROOT / name, copy / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        git(copy, *step)
    return copy


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_copy_ingests_and_resumes(tmp_path, source, origin):
    requirement, environment = f"git+{source.as_uri()}", tmp_path / "environment"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source)
        (requirement,) = tmp_path.glob("*.whl")
    target = tmp_path / "installed"
    options = ("--no-deps", "--no-build-isolation", "--no-index", "--target", target)
    run(sys.executable, "-m", "pip", "install", *options, requirement)
    shutil.rmtree(source)
    # A folder named in a .pth file has its own .pth files ignored, the checkout's link included.
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(f"{target}\n{sysconfig.get_path('purelib')}\n")

    machine = Machine(
        tmp_path / "user", [environment / "bin" / "python", target / "bin" / "teamlore"]
    )
    try:
        assert machine.json("ingest", SAMPLES, "--repo", "r", "--wait")["jobs"]["succeeded"] == 4
        assert "Honour Retry-After on 429" in machine.run("resume", "--repo", "r").stdout
    finally:
        machine.close()
