"""A scripted model on loopback, which keeps the requests that it got."""

import json
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.agents.wire_formats import FORMATS

# It is JSON because some agents ask for that. The others take any text as a title.
_TITLE = '{"title": "A conversation"}'
_NO_SCRIPT = "No script is left for this request."


class Script:
    """What the model does after one prompt: a step for each request, `Call`s and then a reply."""

    def __init__(self, prompt, steps):
        self.prompt = prompt
        self.steps_left = list(steps)
        # For each request that got a step, all of its strings as one text.
        self.requests = []


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # The JSON of every request, those for a title too.
        self.requests = []
        self._scripts = []
        self._lock = threading.Lock()

    def start(self):
        # Stopping takes one poll, so the interval is short.
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def stop(self):
        self.shutdown()
        self.server_close()

    def play(self, *scripts):
        """Answer from these scripts. A request gets the first one whose prompt it holds.

        A conversation's requests also hold its subagent's prompt, so name the subagent last.
        """
        self._scripts = scripts

    def next_step(self, request):
        with self._lock:
            self.requests.append(request)
            if _asks_for_title(request):
                return _TITLE
            text = "\n".join(_strings_in(request))
            for script in self._scripts:
                if script.steps_left and script.prompt in text:
                    script.requests.append(text)
                    return script.steps_left.pop(0)
            return _NO_SCRIPT


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        wire_format = _format_of(urlsplit(self.path).path)
        if wire_format is None:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        request = json.loads(body)
        answer = wire_format(self.server.next_step(request), request)

        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", answer.content_type)
        self.send_header("Content-Length", len(answer.text.encode()))
        self.end_headers()
        self.wfile.write(answer.text.encode())


def _format_of(path):
    for ending, wire_format in FORMATS.items():
        if path.endswith(ending):
            return wire_format
    return None


def _asks_for_title(request):
    """Tell a request for a title, which quotes the prompt, from one for the next step."""
    if "input" in request:
        # Codex offers its tools even then, but asks for JSON.
        return "format" in request.get("text", {})
    return not request.get("tools")


def _strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings_in(list(value.values()))
    elif isinstance(value, list):
        for member in value:
            yield from _strings_in(member)
