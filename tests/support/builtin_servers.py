"""A loopback server that answers as a test says, for the oddities that the mock model does not have."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(answer):
    """`answer(request)` gives status, headers and pieces of the body. Yields the address."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            status, headers, pieces = answer(self)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            with suppress(ConnectionError):
                self.end_headers()
                for piece in [] if self.command == "HEAD" else pieces:
                    self.wfile.write(piece)

        do_GET = do_HEAD = do_POST = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def completions(answer):
    """An OpenAI address with no `/models`. Yields its settings, and a list that collects the requests."""
    bodies = []

    def route(request):
        if request.path != "/chat/completions":
            return 404, {}, [b"Not Found"]
        bodies.append(request.body)
        return answer(request.body)

    with serving(route) as address:
        yield {"OPENAI_BASE_URL": address, "OPENAI_MODEL": "m"}, bodies


def document(body, status=200):
    return status, {"Content-Type": "application/json"}, [json.dumps(body).encode()]


def events(*chunks):
    pieces = [f"data: {json.dumps(chunk, ensure_ascii=False)}\r\n\r\n".encode() for chunk in chunks]
    return 200, {"Content-Type": "text/event-stream"}, [b": keep-alive\r\n\r\n", *pieces]


def delta(finish_reason=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish_reason}]}
