"""How long the console's pages take with 10,000 and with 100,000 memories in one repo.

The repo also has a conversation for every 500 memories, and a logged use for every 10.

python -m benchmarks.console
"""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path

import httpx2

from benchmarks.sleep.scaling import SIZES, fill
from teamlore.common.signatures import digest_of, signatures_of
from teamlore.db.base import utc_now
from tests.support.failures import asked, edited, failed, passed, work
from tests.support.harness import REPO, Harness
from tests.support.machine import Machine

PAGES = (
    "",
    "review",
    "memories",
    "memories?q=billing+timeout",
    "memories?tag=none",
    "memory?key=m2",
    "repos",
    "repo",
    "lessons",
    "ask?q=why+is+the+billing+timeout+so+long",
    "file?path=src/svc1.py",
    "briefing",
    "timeline",
    "timeline?q=request+timeout",
    "timeline?branch=work1",
    "session?id=s1",
    "open?ref=s1%232",
    "yours",
    "forget?id=s1",
    "impact",
    "sleep",
    "graph",
    "operations",
    "jobs",
)
MEMORIES_PER_CONVERSATION = 500
USES_PER_CONVERSATION = 50


def add_conversations(lore: Harness, count: int) -> None:
    """Add conversations that each state a rule, edit a file, fix an error and get a hint."""
    memory_ids = [each["id"] for each in lore.call("list_memories", limit=USES_PER_CONVERSATION)]
    for number in range(count):
        session = f"s{number}"
        error = f"error: the client of {'abcdefghij'[number % 10]}-service is older than its schema"
        turns = [
            asked(f"Never raise the request timeout of svc{number} on port {number}."),
            edited(f"src/svc{number % 10}.py"),
            failed("make test", error),
            passed("make client"),
            passed("make test"),
        ]
        work(lore, session, *turns, branch=f"work{number}")
        uses = [{"moment": "task", "memoryId": memory_id} for memory_id in memory_ids]
        uses.append({"moment": "failure", "signatureDigest": digest_of(signatures_of(error)[0])})
        for position, use in enumerate(uses):
            use |= {"id": f"{session} {position}", "at": utc_now().isoformat()}
        lore.call("record_uses", sessionId=session, uses=uses)


def measure(size: int) -> dict[str, float]:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Machine(folder, sleep_idle_seconds=0)) as machine,
    ):
        with contextlib.closing(Harness(home=Path(folder, ".teamlore"))) as lore:
            fill(lore, size)
            add_conversations(lore, size // MEMORIES_PER_CONVERSATION)
            lore.waited("sleep")
            lore.drain()
        link = machine.run("console", "--no-browser").stdout.strip()
        with httpx2.Client(follow_redirects=True, timeout=120) as browser:
            home = browser.get(link).url

            def milliseconds(page: str) -> float:
                started = time.perf_counter()
                browser.get(
                    f"{home}/{page}{'&' if '?' in page else '?'}scope=repo:{REPO}"
                ).raise_for_status()
                return 1_000 * (time.perf_counter() - started)

            return {page: statistics.median(milliseconds(page) for _ in range(5)) for page in PAGES}


def main() -> None:
    small, large = map(measure, SIZES)
    print(f"{'ms':<44}{SIZES[0]:>10,}{SIZES[1]:>10,}{'ratio':>7}")
    for page, value in small.items():
        print(f"/{page:<43}{value:>10.0f}{large[page]:>10.0f}{large[page] / value:>7.1f}")


if __name__ == "__main__":
    main()
