"""A scripted OpenAI-style provider on loopback, which keeps its own bill."""

import contextlib
import hashlib
import itertools
import json
import re
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

# In USD per million tokens.
INPUT_PRICE = 3
OUTPUT_PRICE = 15
REPLY_TOKENS = 150

_CHARS_PER_TOKEN = 4
_DIMENSIONS = 64
_BILLED_STATUSES = (200, 500)
_LONGEST_HOLD_SECONDS = 60
_TRICKLE_SECONDS = 0.1
# How a turn starts in a distill prompt: "#12 user: ...".
_TURN_NUMBER = re.compile(r"^#(\d+) ", re.M)
_MODEL_NUMBERS = itertools.count()


class _Usage(NamedTuple):
    input_tokens: int
    output_tokens: int


def good_reply(body):
    """Approve in an audit, find no lesson as the judge, and else summarise the last turn."""
    instructions = body["messages"][0]["content"]
    if "lasting lessons" in instructions:
        return {"lessons": []}
    if "decision" in instructions and "audit" in instructions:
        return {"reason": "The turn says so.", "decision": "approve"}
    turns = [int(seq) for seq in _TURN_NUMBER.findall(body["messages"][-1]["content"])]
    return {
        "summary": "A scripted summary.",
        "state": [{"text": "Scripted state.", "turns": turns[-1:]}],
    }


class ScriptedProvider(ThreadingHTTPServer):
    """`script` gives each request's treatment, as a dict with any of these keys.

    status, headers, message: an error. text, finish: the reply. usage: False leaves it out.
    delay: seconds before answering. trickle: send a byte at a time. hold: an Event to wait for.
    reset: break the connection instead of answering.
    Everything but a refusal (4xx, 503) is billed, whether or not the caller stays to hear it.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = lambda body: {}
        self.requests = []
        self.micro_usd = 0
        # How many requests are being held or delayed, and the most that ever were at once.
        self.active = 0
        self.most_active = 0
        self.lock = threading.Lock()
        self.settings = {
            # What a process learns about a model is kept by name, and ports are reused.
            "model": f"openai/scripted-{next(_MODEL_NUMBERS)}",
            "model_api_base": self.url,
            "model_api_key": "key-for-tests",
            "model_price": f"{INPUT_PRICE},{OUTPUT_PRICE}",
        }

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
        return self.micro_usd / 1e6

    def play(self, *treatments):
        """Give these treatments in turn, and then good replies."""
        remaining = iter(treatments)
        self.script = lambda body: next(remaining, {})

    def accept(self, body):
        """Record and bill a request, and return its treatment and its answer."""
        with self.lock:
            self.requests.append(body)
            treatment = self.script(body)
            if "input" in body:
                answer, usage = _embeddings(body)
            else:
                answer, usage = _completion(body, treatment)
            if treatment.get("status", 200) in _BILLED_STATUSES:
                self.micro_usd += usage.input_tokens * INPUT_PRICE
                self.micro_usd += usage.output_tokens * OUTPUT_PRICE
            self.active += 1
            self.most_active = max(self.most_active, self.active)

        if treatment.get("usage", True):
            answer["usage"] = {
                "prompt_tokens": usage.input_tokens,
                "completion_tokens": usage.output_tokens,
                "total_tokens": sum(usage),
            }
        return treatment, answer

    def keep_waiting(self, treatment):
        """Keep an accepted request active for as long as its treatment says."""
        time.sleep(treatment.get("delay", 0))
        if "hold" in treatment:
            treatment["hold"].wait(_LONGEST_HOLD_SECONDS)
        with self.lock:
            self.active -= 1


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        # The caller may hang up or be killed at any point.
        with contextlib.suppress(OSError, ValueError):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            treatment, answer = self.server.accept(body)
            self.server.keep_waiting(treatment)
            if treatment.get("reset"):
                self._reset_connection()
            else:
                self._respond(treatment, answer)

    def _reset_connection(self):
        # Closing with a linger time of zero sends a TCP reset.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()

    def _respond(self, treatment, answer):
        status = treatment.get("status", 200)
        if status != 200:
            answer = {"error": {"message": treatment.get("message", "Scripted."), "type": "error"}}
        data = json.dumps(answer).encode()

        self.send_response(status)
        headers = {"Content-Type": "application/json", "Content-Length": len(data)}
        headers.update(treatment.get("headers", {}))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

        if treatment.get("trickle"):
            for byte in data:
                self.wfile.write(bytes([byte]))
                time.sleep(_TRICKLE_SECONDS)
        else:
            self.wfile.write(data)


def _completion(body, treatment):
    text = treatment["text"] if "text" in treatment else json.dumps(good_reply(body))
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": treatment.get("finish", "stop"),
    }
    answer = {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": [choice],
    }
    allowed_tokens = body.get("max_tokens") or body["max_completion_tokens"]
    input_tokens = len(json.dumps(body["messages"])) // _CHARS_PER_TOKEN
    return answer, _Usage(input_tokens, min(REPLY_TOKENS, allowed_tokens))


def _embeddings(body):
    data = [
        {"object": "embedding", "index": index, "embedding": _bag_of_words(text)}
        for index, text in enumerate(body["input"])
    ]
    input_tokens = sum(len(text) // _CHARS_PER_TOKEN + 1 for text in body["input"])
    return {"object": "list", "model": body["model"], "data": data}, _Usage(input_tokens, 0)


def _bag_of_words(text):
    """Make a vector that is close to those of texts with the same words."""
    vector = [0.0] * _DIMENSIONS
    for word in re.findall(r"\w+", text.lower()):
        first_byte = hashlib.sha256(word.encode()).digest()[0]
        vector[first_byte % _DIMENSIONS] += 1
    return vector
