"""Record each chosen agent's transcript of the scenario: `python -m tests.agents.record`.

Do it after changing an agent's version. `tests/transcripts/test_recordings.py` reads the files.
"""

import contextlib
import hashlib
import re
import sys
import tempfile
from pathlib import Path

from tests.agents import isolation, programs, scenario
from tests.agents.cutting import cut_transcript
from tests.agents.sandbox import Sandbox

RECORDINGS = Path(__file__).with_name("recordings")
_HOME = "/home/dev"


def record(driver, home):
    with contextlib.closing(Sandbox(home)) as sandbox:
        sandbox.start_embedded_gateway()
        shop = scenario.new_shop(home / "shop")
        sandbox.set_up(shop, driver)
        # The transcript then holds a briefing, which a reader must leave out.
        sandbox.client().call("remember", cwd=str(shop), content=scenario.MEMORY)
        sandbox.converse(driver, shop, scenario.PROMPT, scenario.steps(driver, shop))

        transcript = driver.transcript(sandbox)
        stand_ins = {
            str(home): _HOME,
            _as_folder_name(str(home)): _as_folder_name(_HOME),
            _as_project_hash(str(shop)): _as_project_hash(f"{_HOME}/shop"),
            str(programs.FOLDER): "/opt/agents",
            sys.prefix: "/opt/teamlore",
        }
        recording = RECORDINGS / f"{driver.id}{transcript.suffix}"
        recording.write_text(cut_transcript(transcript, stand_ins))
    print(f"Wrote {recording}.")


def _as_folder_name(path):
    """Spell a path as Claude Code does in the name of its transcripts' folder."""
    return re.sub(r"[^A-Za-z0-9]", "-", path)


def _as_project_hash(path):
    """Name a folder as Gemini CLI does in its transcripts."""
    return hashlib.sha256(path.encode()).hexdigest()


def main():
    if not isolation.is_isolated():
        programs.install()
        sys.exit(isolation.run_isolated([sys.executable, "-m", "tests.agents.record"]))
    for driver in programs.chosen_drivers():
        with tempfile.TemporaryDirectory() as home:
            record(driver, Path(home).resolve())


if __name__ == "__main__":
    main()
