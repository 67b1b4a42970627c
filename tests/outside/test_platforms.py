import subprocess
import sys

import pytest

AS_ON_WINDOWS = """
import sys
sys.modules["fcntl"] = None
from teamlore_cli.entry import main
sys.platform = "win32"
main()
"""


def run_as_on_windows(*arguments):
    command = [sys.executable, "-c", AS_ON_WINDOWS, *arguments]
    done = subprocess.run(command, input="{}", capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("command", ["hook", "git-hook"])
def test_hooks_are_silent_on_windows(command):
    assert run_as_on_windows(command, "Stop") == (0, "")


def test_commands_say_in_one_line_that_windows_is_not_supported():
    message = "error: teamlore runs on Linux and macOS. On Windows, run it in WSL.\n"
    assert run_as_on_windows("status") == (1, message)
