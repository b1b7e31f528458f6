"""The HTTP side: one loopback address that is every provider, and a proxy that lets nothing out."""

import json
import re
import threading
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from . import anthropic, gemini, openai_chat, openai_responses
from .request import Json, Request
from .script import Failure, reply_to

APIS = {
    "/chat/completions": openai_chat,
    "/responses": openai_responses,
    "/messages": anthropic,
    ":streamGenerateContent": gemini,
}


class MockModel(ThreadingHTTPServer):
    """Serves while its `with` block runs. OpenAI clients want `url + "/v1"`, the others `url`."""

    def __init__(self, models: Iterable[str] = ("m1", "m2")) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.models = list(models)
        self.requests: list[Request] = []
        self.strays: list[str] = []  # what clients tried to reach through the proxy
        self.hung_up = threading.Event()  # a client left in the middle of a reply
        self.closed = False

    @property
    def turns(self) -> list[Request]:
        """The requests that offer tools, which a real agent's side calls (titles) do not."""
        return [request for request in self.requests if request.tools]

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.closed = True
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: MockModel

    def do_CONNECT(self) -> None:
        self.server.strays.append(self.path)
        self.send_failure(403)

    def do_GET(self) -> None:
        if not self.path.startswith("/"):
            return self.do_CONNECT()
        if self.path != "/v1/models":
            return self.send_failure(404)
        models = [{"id": name, "object": "model"} for name in self.server.models]
        self.send_json(200, {"object": "list", "data": models})

    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.startswith("/"):
            return self.do_CONNECT()
        path = self.path.partition("?")[0]
        api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
        if api is None:
            return self.send_failure(404)

        body = json.loads(content)
        model = body.get("model") or re.findall(r"/models/(.+):", path)[0]
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(model, list(api.parts(body)), list(api.tools(body)), body, headers)
        self.server.requests.append(request)

        reply = reply_to(request)
        if isinstance(reply, Failure):
            return self.send_failure(reply.status)
        try:
            self.send_events(api.events(model, reply))
        except ConnectionError:
            self.server.hung_up.set()

    def send_events(self, events: Iterable[Json | str]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            if self.server.closed:
                return
            if isinstance(event, str):
                self.wfile.write(f"data: {event}\n\n".encode())
            else:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def send_failure(self, status: int) -> None:
        self.send_json(status, {"error": {"code": status, "message": f"The mock model answers {status}."}})

    def send_json(self, status: int, body: Json) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args: object) -> None:
        """Keep the tests' output clean."""
