from tests.support.machine import commit, new_checkout
from tests.support.transcripts import Claude


def test_checkout_is_read_and_then_found(shared_laptop, tmp_path):
    app = new_checkout(tmp_path / "app", remote="git@github.com:acme/app.git")
    commit_id = commit(app, {"web/AGENTS.md": "Change nothing by hand."})

    survey = shared_laptop.json("ingest", "--git", "--dry-run", cwd=app / "web")
    assert (survey["git"]["commits"], survey["git"]["instructionFiles"]) == (2, 1)
    assert shared_laptop.run("ingest", "--wait", "--git", cwd=app).stdout == (
        "github.com/acme/app: 2 new commits and 1 new or changed instruction file\n"
    )
    found = shared_laptop.run("search", "change", "--limit", "10", cwd=app).stdout
    assert f"commit {commit_id[:8]}, test, 20" in found
    assert "instruction file web/AGENTS.md, as of 20" in found


def test_checkout_is_read_beside_transcripts(shared_laptop, tmp_path):
    app = new_checkout(tmp_path / "app")
    transcript = Claude("c1").user("Hello.").write(tmp_path / "t.jsonl")
    options = ["--repo", "both", "--budget", "1", "--wait"]
    done = shared_laptop.json("ingest", "--git", app, transcript, *options)
    assert (done["added"], done["repos"]) == (2, ["both"])
    assert (done["batch"]["state"], done["batch"]["sessions"]) == ("finished", 1)

    again = shared_laptop.json("ingest", "--git", transcript, *options, cwd=app)
    assert (again["added"], again["batch"]["id"]) == (0, done["batch"]["id"])


def test_wrong_arguments_are_explained(shared_laptop, tmp_path):
    assert "Missing argument 'paths'" in shared_laptop.run("ingest", exit_code=2).stderr
    assert "no folder" in shared_laptop.run("ingest", "--git", "gone", exit_code=1).stderr
    assert "as a git checkout" in shared_laptop.run("ingest", "--git", tmp_path, exit_code=1).stderr
