"""The scripted provider's server, and its bill."""

import contextlib
import itertools
import json
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.provider.replies import bag_of_words, good_reply
from tests.support.provider.vendors import Anthropic, Error, Gemini, OpenAI, Plain, Work

VENDORS = {"openai": OpenAI(), "anthropic": Anthropic(), "gemini": Gemini()}

_REPLY_TOKENS = 150
_CHARS_PER_TOKEN = 4
_BILLED_STATUSES = (200, 500)
_RATE_LIMIT_WAIT_SECONDS = 0.2
_LONGEST_HOLD_SECONDS = 60
_TRICKLE_SECONDS = 0.1
_MODEL_NUMBERS = itertools.count()


class _Response(NamedTuple):
    status: int
    headers: dict
    body: dict


class ScriptedProvider(ThreadingHTTPServer):
    """A provider in the format of one of `VENDORS`, or else a plain server in OpenAI's format.

    `script` takes a request's body and gives its treatment, as a dict with any of these keys.

    error: overloaded, rate_limit, account, bad_request or server_error, in the vendor's form.
    wait: the seconds that the error asks for. status, headers, message: any other error.
    text, finish: the reply. refuse: decline, with status 200. usage: False leaves it out.
    reasoning: tokens spent before the reply, within the request's limit.
    extra_reasoning: tokens billed on top of that limit. cache_write: write the prompt to the cache.
    delay: seconds before answering. trickle: send a byte at a time. hold: an Event to wait for.
    reset: break the connection instead of answering.

    A status of 200 or 500 is billed, whether or not the caller stays to hear it.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port=0, vendor=None):
        super().__init__(("127.0.0.1", port), _Handler)
        self.vendor = VENDORS[vendor] if vendor else Plain()
        self.url = f"http://127.0.0.1:{self.server_port}{self.vendor.path}"
        self.script = lambda body: {}
        self.requests = []
        # The headers of the last request.
        self.headers = {}
        # How many requests are being held or delayed, and the most that ever were at once.
        self.active = 0
        self.most_active = 0
        self.lock = threading.Lock()
        self.settings = {
            "model": self.vendor.model,
            "model_api_base": self.url,
            "model_api_key": "key-for-tests",
        }
        if vendor is None:
            # What a process learns about a model is kept by name, and ports are reused.
            self.settings["model"] = f"openai/scripted-{next(_MODEL_NUMBERS)}"
            self.settings["model_price"] = "3,15"
        self._nano_usd = 0
        self._cached_prompts = set()

    def __enter__(self):
        # Shutting down takes one poll, so the interval is short.
        options = {"poll_interval": 0.02}
        threading.Thread(target=self.serve_forever, kwargs=options, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def bill(self):
        """In USD."""
        return self._nano_usd / 1e9

    def play(self, *treatments):
        """Give these treatments in turn, and then good replies."""
        remaining = iter(treatments)
        self.script = lambda body: next(remaining, {})

    def accept(self, body, headers):
        """Record and bill a request, and return its treatment and the response."""
        with self.lock:
            self.requests.append(body)
            self.headers = headers
            treatment = self.script(body)
            response = self._error(treatment)
            if response is None:
                answer = self._work_and_bill(body, treatment)
                response = _Response(200, treatment.get("headers", {}), answer)
            elif response.status in _BILLED_STATUSES:
                self._work_and_bill(body, treatment)
            self.active += 1
            self.most_active = max(self.most_active, self.active)
        return treatment, response

    def keep_waiting(self, treatment):
        """Keep an accepted request active for as long as its treatment says."""
        time.sleep(treatment.get("delay", 0))
        if "hold" in treatment:
            treatment["hold"].wait(_LONGEST_HOLD_SECONDS)
        with self.lock:
            self.active -= 1

    def _error(self, treatment):
        """Return the response for a treatment that is an error, and else None."""
        if "error" in treatment:
            error = self.vendor.errors[treatment["error"]]
        elif treatment.get("status", 200) != 200:
            error = Error(treatment["status"], "error", treatment.get("message", "Scripted."))
        else:
            return None

        wait_seconds = treatment.get("wait")
        if treatment.get("error") == "rate_limit":
            wait_seconds = wait_seconds or _RATE_LIMIT_WAIT_SECONDS
        headers = dict(treatment.get("headers", {}))
        if wait_seconds:
            headers |= self.vendor.wait_headers(wait_seconds)
        return _Response(error.status, headers, self.vendor.error(error, wait_seconds))

    def _work_and_bill(self, body, treatment):
        if "input" in body:
            work, answer = _embed(body)
        else:
            prompt = self.vendor.read(body)
            work = _write_reply(prompt, treatment)
            self._count_input(work, prompt, treatment)
            answer = self.vendor.answer(body, work)
        self._nano_usd += self.vendor.cost(work)
        if not treatment.get("usage", True):
            del answer[self.vendor.usage_field]
        return answer

    def _count_input(self, work, prompt, treatment):
        text = prompt.instructions + prompt.question
        tokens = len(text) // _CHARS_PER_TOKEN + 1
        is_cached = self.vendor.caches(tokens)
        if is_cached and text in self._cached_prompts:
            work.cache_read = tokens
        elif treatment.get("cache_write") or (is_cached and prompt.writes_cache):
            work.cache_write = tokens
        else:
            work.input = tokens
        if is_cached:
            self._cached_prompts.add(text)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        # The caller may hang up or be killed at any point.
        with contextlib.suppress(OSError, ValueError):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            treatment, response = self.server.accept(body, self.headers)
            self.server.keep_waiting(treatment)
            if treatment.get("reset"):
                self._reset_connection()
            else:
                self._respond(response, treatment.get("trickle"))

    def _reset_connection(self):
        # Closing with a linger time of zero sends a TCP reset.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()

    def _respond(self, response, trickle):
        data = json.dumps(response.body).encode()
        self.send_response(response.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()

        if trickle:
            for byte in data:
                self.wfile.write(bytes([byte]))
                time.sleep(_TRICKLE_SECONDS)
        else:
            self.wfile.write(data)


def _write_reply(prompt, treatment):
    """Reason and then reply, until the request's limit is reached."""
    if treatment.get("refuse"):
        return Work(finish="refusal")

    work = Work(finish=treatment.get("finish", "stop"))
    if "text" in treatment:
        work.text = treatment["text"]
    else:
        work.text = json.dumps(good_reply(prompt.instructions, prompt.question))
    work.reasoning = min(treatment.get("reasoning", prompt.reasoning_tokens), prompt.max_tokens)
    work.output = min(_REPLY_TOKENS, prompt.max_tokens - work.reasoning)
    if work.output < _REPLY_TOKENS:
        work.text = work.text[: len(work.text) * work.output // _REPLY_TOKENS]
        work.finish = "length"
    work.reasoning += treatment.get("extra_reasoning", 0)
    return work


def _embed(body):
    data = [
        {"object": "embedding", "index": index, "embedding": bag_of_words(text)}
        for index, text in enumerate(body["input"])
    ]
    tokens = sum(len(text) // _CHARS_PER_TOKEN + 1 for text in body["input"])
    usage = {"prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens}
    answer = {"object": "list", "model": body["model"], "data": data, "usage": usage}
    return Work(input=tokens), answer
