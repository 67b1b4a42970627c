"""How to run each agent. A module here is named by the agent's id, and has a `DRIVER`."""

from abc import ABC, abstractmethod

MADE_UP_KEY = "made-up"


class Driver(ABC):
    """The last four methods return the list of `Call`s with which a model does that thing."""

    # As in `teamlore.common.agent_names`.
    id: str
    # The npm package, its pinned version, and the command that it installs.
    package: str
    version: str
    program: str

    @abstractmethod
    def configure(self, home, repo, model_url):
        """Write the agent's settings under `home`, and return its environment variables.

        They name the model, trust the repo, and turn telemetry and updates off.
        """

    @abstractmethod
    def arguments(self, prompt):
        """Return the arguments with which the program answers one prompt and exits."""

    @abstractmethod
    def open_screen(self, home, repo, prompt):
        """Return the arguments with which the program opens its screen and answers a prompt.

        It first saves the answers to any dialogs that would come before that.
        """

    @abstractmethod
    def transcript(self, sandbox):
        """Return the file of the sandbox's only conversation, as `teamlore ingest` reads it."""

    @abstractmethod
    def edit(self, path, old_line, new_line):
        """Replace a line of a file. The path is absolute."""

    @abstractmethod
    def shell(self, command):
        """Run a shell command."""

    @abstractmethod
    def plan(self, step):
        """Make a to-do list of one pending step."""

    @abstractmethod
    def mcp(self, tool, arguments):
        """Call a tool of the MCP server `teamlore`."""
