"""A stand-in for the programs of Claude Code and Codex, which prints what the real ones do."""

import json
import os
import shlex

REPLY = json.dumps({"summary": "A stand-in's summary."})
# What each program prints for an answer.
ANSWERS = {
    "claude": [
        {
            "type": "result",
            "result": REPLY,
            "usage": {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10},
        }
    ],
    "codex": [
        {"type": "item.completed", "item": {"type": "agent_message", "text": REPLY}},
        {"type": "turn.completed", "usage": {"input_tokens": 100, "output_tokens": 10}},
    ],
}


class StandIn:
    """The programs `claude` and `codex` in a folder. They keep a record of each question."""

    def __init__(self, folder):
        self.folder = folder
        self.folder.mkdir()
        self.answer()

    def answer(self, before=""):
        """Have both programs answer, after they have run the shell command `before`."""
        for program, events in ANSWERS.items():
            self.install(program, events, before)

    def install(self, program, events, before="", exit_code=0):
        lines = "\n".join(map(json.dumps, events))
        folder = shlex.quote(str(self.folder))
        path = self.folder / program
        path.write_text(
            f"""#!/bin/sh
PATH={os.defpath}
case $1 in
  debug) echo '{{"models": []}}'; exit;;
  mcp) echo '[]'; exit;;
  auth | login) exit {exit_code};;
esac
files=$(ls -A)
{{ echo "files: [$files]"; env; cat; }} > {folder}/question.$$
{before}
printf '%s\\n' {shlex.quote(lines)}
exit {exit_code}
"""
        )
        path.chmod(0o755)

    @property
    def questions(self):
        """For each question: the files in the working folder, the environment and the prompt."""
        return [path.read_text() for path in self.folder.glob("question.*")]
