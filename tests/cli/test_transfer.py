import stat

from tests.support.transcripts import SAMPLES


def contents(export):
    """Leave out the team's own tokens and audit log, and the last line, which counts them."""
    lines = export.splitlines()[:-1]
    return [line for line in lines if '"tokens"' not in line and '"audit_log"' not in line]


def test_laptop_moves_to_a_team(laptop, team, tmp_path):
    backup = tmp_path / "backup.jsonl"
    team.start_gateway()
    laptop.start_embedded_gateway()
    laptop.run("ingest", SAMPLES, "--repo", "r", "--wait")
    laptop.run("export", backup)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600

    for capabilities, scope in (("read,write,review", "*:*"), ("read,operator", "repo:r")):
        token = team.run("token", "create", "n", "--can", capabilities, "--scope", scope).stdout
        for command in ("export", "import"):
            assert "[forbidden]" in team.run(command, backup, token=token, exit_code=1).stderr
    assert "Cannot read" in team.run("import", "missing", exit_code=1).stderr
    assert "Restored 2 sessions" in team.run("import", backup).stdout

    assert contents(team.run("export").stdout) == contents(backup.read_text())
    assert team.run("resume", "--repo", "r").stdout == laptop.run("resume", "--repo", "r").stdout
