"""How long the console's pages take with 10,000 and with 100,000 memories in one repo.

python -m benchmarks.console
"""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path

import httpx2

from benchmarks.sleep.scaling import SIZES, fill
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
    "briefing",
    "timeline",
    "sleep",
    "graph",
    "jobs",
)


def measure(size: int) -> dict[str, float]:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Machine(folder, sleep_idle_seconds=0)) as machine,
    ):
        with contextlib.closing(Harness(home=Path(folder, ".teamlore"))) as lore:
            fill(lore, size)
            for number in range(20):
                lore.distill(
                    f"Never raise the request timeout of svc{number} on port {number}.",
                    session=f"s{number}",
                )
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
    print(f"{'ms':<28}{SIZES[0]:>10,}{SIZES[1]:>10,}{'ratio':>7}")
    for page, value in small.items():
        print(f"/{page:<27}{value:>10.0f}{large[page]:>10.0f}{large[page] / value:>7.1f}")


if __name__ == "__main__":
    main()
