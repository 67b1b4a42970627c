from tests.support.harness import Harness
from tests.support.learned import learn
from tests.support.machine import commit, new_checkout

REDIS = "Redis drops keys under pressure."


def test_remember_list_decide_and_write(shared_laptop, tmp_path):
    repo = "github.com/acme/shop"
    checkout = new_checkout(tmp_path / "shop", remote=f"https://{repo}.git")
    commit(checkout, {"billing/money.py": "CENTS = 100\n", "AGENTS.md": "# Shop\n"})
    store = Harness(home=shared_laptop.home)
    right = learn(store, REDIS, sessions="ab", repo=repo)
    wrong = learn(store, "Safari accepts third-party cookies.", repo=repo)
    learn(store, "Docker caches layers.", sessions="abcd", in_use=False, confidence=0.6, repo=repo)
    store.close()

    def run(*arguments, **options):
        return shared_laptop.run(*arguments, cwd=checkout, **options)

    money = "Money is in cents, as in billing/money.py."
    added = shared_laptop.json("remember", money, "--kind", "convention", cwd=checkout)
    assert (added["trust"], added["category"]) == ("reviewed", "convention")
    assert list(added["cites"]["files"]) == ["billing/money.py"]

    listed = run("lessons").stdout
    assert listed.startswith(f"{money}\n  convention; reviewed; said 0 times\n")
    assert (
        f"{REDIS}\n  pitfall; derived, unreviewed; came up in 2 conversations; said 0 times\n"
        f"  from ana, 2026-03-04, a #1\n  key {right}\n"
    ) in listed
    assert listed.endswith("Waiting for `teamlore review`: 1 proposal.\n")

    inbox = run("review").stdout
    assert f"New lesson (pitfall, confidence 0.60) in {repo}\n" in inbox
    assert "  ana, 2026-03-04, c #1:\n  > Docker caches layers.\n  Also in d #1\n" in inbox

    assert "Wrote 1 reviewed lesson" in run("lessons", "--write", "AGENTS.md").stdout
    assert run("lessons", "--approve", right).stdout == f"Approved: {REDIS}\n"
    run("lessons", "--reject", wrong)
    run("lessons", "--write", "AGENTS.md")
    assert "up to date" in run("lessons", "--write", "AGENTS.md").stdout
    lines = (checkout / "AGENTS.md").read_text().splitlines()
    assert [line for line in lines if line.startswith("- ")] == [f"- {money}", f"- {REDIS}"]

    run("lessons", "--reviewed-only")
    result = shared_laptop.json("lessons", "--repo", repo)
    assert (result["total"], result["reviewedOnly"]) == (2, True)
    assert "no memory 'nope'" in run("lessons", "--approve", "nope", exit_code=1).stderr
    assert "only one" in run("lessons", "--approve", "a", "--reject", "b", exit_code=1).stderr


def test_lesson_from_a_token_that_may_not_review_is_asserted(shared_laptop):
    repo = "github.com/acme/blog"
    token = shared_laptop.client().call(
        "create_token", name="bot", capabilities=["read", "write"], scopes=[f"repo:{repo}"]
    )["token"]
    url = shared_laptop.address()["url"]
    added = shared_laptop.json("remember", REDIS, "--repo", repo, url=url, token=token)
    assert (added["trust"], added["author"]) == ("asserted", "bot")
