"""Tell a person what is captured, where it goes, who reads it and how to stop it."""

import os
from urllib.parse import urlsplit

from teamlore.common.home import PREFIX
from teamlore.common.text import counted
from teamlore.local.login import saved_login
from teamlore_cli.capture.control import repo_file
from teamlore_cli.capture.control.choices import Mode
from teamlore_cli.capture.control.state import VARIABLE, Source, State

_CAUSES = {
    Source.REPO: "you chose that for this repo",
    Source.EVERYWHERE: "you chose that for every repo",
    Source.REPO_FILE: f"this repo's {repo_file.NAME} says so",
    Source.CONVERSATION: "this conversation began as private",
    Source.SHARED: "you shared this conversation",
    Source.DEFAULT: "that is the default",
}


def gateway_url() -> str | None:
    """Return the team's gateway without any password in it, or None for the embedded one."""
    url = os.environ.get(PREFIX + "URL")
    if not url:
        login = saved_login()
        url = login.url if login else None
    if url is None:
        return None
    parts = urlsplit(url)
    _, _, host = parts.netloc.rpartition("@")
    return parts._replace(netloc=host).geturl()


def summary(state: State) -> str:
    """Say what the state is and where it comes from, in words that follow "Capture is"."""
    if state.problem:
        return f"off until this is mended: {state.problem}"
    if state.source is Source.VARIABLE:
        return f"{state.mode}, because {VARIABLE} says so."
    return f"{state.mode}, because {_CAUSES[state.source]}."


def advice(state: State) -> str:
    """Say what the state means for what is typed next."""
    if state.mode is Mode.PAUSED:
        option = " --everywhere" if state.source is Source.EVERYWHERE else ""
        return f"What is typed now is never captured. `teamlore unpause{option}` ends the pause."
    if state.source is Source.PROBLEM:
        return "Turns wait in their transcripts until then."
    if state.mode is Mode.OFF:
        return "What is typed in this run is never captured."
    return f"Prompts and replies go to {_destination(state)}. `teamlore pause` stops that."


def exclusions(state: State) -> str:
    paths = counted(len(state.exclusions.paths), "path")
    texts = counted(len(state.exclusions.texts), "text")
    return f"{repo_file.NAME} keeps out {paths} and {texts}."


def one_line(state: State) -> str:
    """Return the line that a conversation shows to the person."""
    if state.mode is Mode.ON and state.source is not Source.SHARED:
        return f"teamlore captures your conversations in this repo. {advice(state)}"
    return f"teamlore's capture is {summary(state)} {advice(state)}"


def explanation(state: State) -> list[str]:
    """Return the lines that `setup` and `login` print."""
    lines = [
        "What is captured: your prompts, the agent's replies, the commands that it runs with their "
        "errors, and the names of the files that it edits. Known kinds of secret are removed.",
        f"Where they go: to {_destination(state)}. If a model is set, it reads them too.",
        "To stop it: run `teamlore pause` or `teamlore capture private`, or start an agent with "
        f"{VARIABLE}=off. `teamlore forget SESSION` takes a conversation back.",
    ]
    if state.mode is not Mode.ON:
        lines.append(f"Right now capture is {summary(state)}")
    return lines


def _destination(state: State) -> str:
    url = gateway_url()
    if url is None:
        return "the store on this machine, where only you can read them"
    if state.mode is Mode.PRIVATE:
        return f"{url}, where no teammate can read them until you share them"
    return f"{url}, where everyone with access to the repo can read them"
