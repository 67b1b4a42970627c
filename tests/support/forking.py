"""Run `teamlore` as a fork of one process that has already imported its libraries.

Each fork is a real process with its own environment, which can be killed and frozen. It saves
the imports, which take seconds for a server, and the tests start nearly a thousand processes.
"""

import multiprocessing
import os
import signal
import subprocess
import sys

from teamlore_cli import entry

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


class Fork:
    """A running `teamlore` command, with those methods of `Popen` that the tests use.

    It reads no input, and appends its output to the files `stdout` and `stderr`.
    """

    def __init__(self, arguments, environment, folder, stdout, stderr):
        self._arguments = [str(argument) for argument in arguments]
        self._outputs = (stdout, stderr)
        self._process = _CONTEXT.Process(
            target=_run, args=(self._arguments, environment, folder, stdout, stderr), daemon=True
        )
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self._arguments, timeout)
        return self.returncode

    def communicate(self, timeout=None):
        self.wait(timeout)
        return tuple(file.read_text() for file in self._outputs)

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(arguments, environment, folder, stdout, stderr):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    _redirect(sys.stdout, stdout)
    _redirect(sys.stderr, stderr)
    sys.argv = ["teamlore", *arguments]
    entry.main()


def _redirect(stream, path):
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    os.dup2(descriptor, stream.fileno())
    os.close(descriptor)
