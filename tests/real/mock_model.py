"""A chat and embeddings provider on loopback that records what it is sent and follows a test's script."""

import hashlib
import json
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPLY = "Noted."


@dataclass
class Script:
    """What to do in the one turn whose message carries `cue`."""

    tool_call: dict | None = None
    cue: str = field(default_factory=lambda: f"cue{uuid.uuid4().hex[:10]}")
    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)


class MockModel:
    def __init__(self):
        self.chat_requests = []
        self.embedding_requests = []
        self._scripts = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.release_all()
        self._server.shutdown()
        self._server.server_close()

    def script_tool(self, name, **arguments):
        """Call a tool. The arguments never pass through a user message, where OpenClaw would mask keys."""
        script = self.script_hold()
        script.tool_call = {"name": name, "arguments": json.dumps(arguments)}
        script.released.set()
        return script

    def script_hold(self):
        """Leave a turn unanswered until `released` is set."""
        script = Script()
        self._scripts.append(script)
        return script

    def release_all(self):
        for script in self._scripts:
            script.released.set()

    def embedded(self, text):
        return any(text in sent for request in self.embedding_requests for sent in _strings(request["input"]))

    def prompts(self, containing=""):
        """The whole text of each chat request that contains the given text, oldest first."""
        texts = ("\n".join(_strings(request["messages"])) for request in self.chat_requests)
        return [text for text in texts if containing in text]

    def embed(self, request):
        self.embedding_requests.append(request)
        vectors = [[byte / 255 - 0.5 for byte in _digest(text)] for text in _strings(request["input"])]
        data = [{"object": "embedding", "index": i, "embedding": vector} for i, vector in enumerate(vectors)]
        return json.dumps({"object": "list", "model": request["model"], "data": data})

    def chat(self, request):
        self.chat_requests.append(request)
        delta, finish = {"content": REPLY}, "stop"
        if script := self._script_for(request):
            script.reached.set()
            script.released.wait()
            if script.tool_call:
                call = {"index": 0, "id": f"call{script.cue}", "type": "function", "function": script.tool_call}
                delta, finish = {"tool_calls": [call]}, "tool_calls"
        head = {"id": f"chat-{uuid.uuid4().hex}", "object": "chat.completion.chunk", "model": request["model"]}
        usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105}
        chunks = [
            head | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
            head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
        ]
        return "".join(f"data: {line}\n\n" for line in [*map(json.dumps, chunks), "[DONE]"])

    def _script_for(self, request):
        # Requests for a title or a summary quote the cue too, but offer no tools.
        if not request.get("tools"):
            return None
        text = "\n".join(_strings(request["messages"]))
        return next((script for script in self._scripts if not script.reached.is_set() and script.cue in text), None)


def _digest(text):
    return hashlib.sha512(text.encode(errors="replace")).digest()


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/v1/embeddings":
            self._send("application/json", self.server.model.embed(request))
        elif self.path == "/v1/chat/completions":
            self._send("text/event-stream", self.server.model.chat(request))
        else:
            self.send_error(404)

    def _send(self, content_type, text):
        body = text.encode()
        try:
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # The Gateway aborted a held turn.

    def log_message(self, *_):
        pass
