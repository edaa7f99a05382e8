"""An OpenAI-compatible server on loopback. `reply` gets a text, and returns a string or (status, headers, body)."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def text_in(request):
    return request["messages"][-1]["content"].partition("<text>\n")[2].rpartition("\n</text>")[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"path": self.path, "headers": {name.lower(): value for name, value in self.headers.items()}}
        self.server.requests.append(request)
        self.server.current.request = request
        answer = self.server.reply(text_in(request))
        if isinstance(answer, str):
            answer = (200, {}, {"choices": [{"index": 0, "message": {"role": "assistant", "content": answer}}]})
        status, headers, body = answer
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def chat_server(reply):
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.reply, server.requests, server.current = reply, [], threading.local()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
