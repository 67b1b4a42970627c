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

# In USD per million tokens.
INPUT_PRICE, OUTPUT_PRICE = 3, 15
REPLY_TOKENS = 150
_NUMBERS = itertools.count()


def good_reply(body):
    if "decision" in body["messages"][0]["content"] and "audit" in body["messages"][0]["content"]:
        return {"reason": "The turn says so.", "decision": "approve"}
    turns = [int(seq) for seq in re.findall(r"^#(\d+) ", body["messages"][-1]["content"], re.M)]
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
        self.requests, self.times = [], []
        self.micro_usd = self.active = self.most_active = 0
        self.lock = threading.Lock()
        self.settings = {
            # What a process learns about a model is kept by name, and ports are reused.
            "model": f"openai/scripted-{next(_NUMBERS)}",
            "model_api_base": self.url,
            "model_api_key": "key-for-tests",
            "model_price": f"{INPUT_PRICE},{OUTPUT_PRICE}",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def bill(self):
        return self.micro_usd / 1e6

    def play(self, *treatments):
        """These in turn, and then good replies."""
        remaining = iter(treatments)
        self.script = lambda body: next(remaining, {})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        with contextlib.suppress(OSError, ValueError):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with server.lock:
                server.requests.append(body)
                server.times.append(time.monotonic())
                treatment = server.script(body)
                status = treatment.get("status", 200)
                answer, usage = (
                    self._embeddings(body) if "input" in body else self._chat(body, treatment)
                )
                if status in (200, 500):
                    server.micro_usd += usage[0] * INPUT_PRICE + usage[1] * OUTPUT_PRICE
                server.active += 1
                server.most_active = max(server.most_active, server.active)
            time.sleep(treatment.get("delay", 0))
            if "hold" in treatment:
                treatment["hold"].wait(60)
            with server.lock:
                server.active -= 1
            if treatment.get("reset"):
                self.connection.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
                self.rfile.close()
                self.connection.close()
                return
            if treatment.get("usage", True):
                names = ("prompt_tokens", "completion_tokens", "total_tokens")
                answer["usage"] = dict(zip(names, (*usage, sum(usage)), strict=True))
            if status != 200:
                answer = {
                    "error": {"message": treatment.get("message", "Scripted."), "type": "error"}
                }
            self._answer(status, json.dumps(answer).encode(), treatment)

    def _chat(self, body, treatment):
        text = treatment["text"] if "text" in treatment else json.dumps(good_reply(body))
        allowed = body.get("max_tokens") or body["max_completion_tokens"]
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "message": message, "finish_reason": treatment.get("finish", "stop")}
        answer = {"id": "1", "object": "chat.completion", "created": 1, "model": body["model"]}
        usage = len(json.dumps(body["messages"])) // 4, min(REPLY_TOKENS, allowed)
        return answer | {"choices": [choice]}, usage

    def _embeddings(self, body):
        data = []
        for index, text in enumerate(body["input"]):
            vector = [0.0] * 64
            for word in re.findall(r"\w+", text.lower()):
                vector[hashlib.sha256(word.encode()).digest()[0] % 64] += 1
            data.append({"object": "embedding", "index": index, "embedding": vector})
        tokens = sum(len(text) // 4 + 1 for text in body["input"])
        return {"object": "list", "model": body["model"], "data": data}, (tokens, 0)

    def _answer(self, status, data, treatment):
        self.send_response(status)
        headers = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (headers | treatment.get("headers", {})).items():
            self.send_header(name, value)
        self.end_headers()
        size = 1 if treatment.get("trickle") else len(data)
        for start in range(0, len(data), size):
            self.wfile.write(data[start : start + size])
            time.sleep(0.1 if size == 1 else 0)
