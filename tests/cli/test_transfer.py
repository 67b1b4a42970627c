import stat

from tests.support.transcripts import SAMPLES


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

    moved = [line for line in team.run("export").stdout.splitlines() if '"tokens"' not in line]
    # The last line counts the rows, the team's tokens among them.
    assert moved[:-1] == backup.read_text().splitlines()[:-1]
    assert team.run("resume", "--repo", "r").stdout == laptop.run("resume", "--repo", "r").stdout
