"""Enough of the W&B server, on loopback, for the real `wandb sweep` and `wandb agent`."""

import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROJECT = {"id": "p", "name": "llp-lightning", "entity": {"id": "e", "name": "team"}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = json.loads(gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body or "{}")
        self.server.requests.append(request)
        answer = json.dumps({"data": self.answer(request.get("query", ""), request.get("variables") or {})}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def answer(self, query, variables):
        server = self.server
        if "upsertSweep" in query:
            server.sweep = variables["config"]
            return {"upsertSweep": {"sweep": {"name": "sweep1", "project": PROJECT}, "configValidationWarnings": []}}
        if "createAgent" in query:
            return {"createAgent": {"agent": {"id": "agent1"}}}
        if "agentHeartbeat" in query:
            commands = [server.commands.pop(0)] if server.commands else []
            return {"agentHeartbeat": {"agent": {"id": "agent1"}, "commands": json.dumps(commands)}}
        if "sweep(" in query:
            sweep = {"id": "s", "name": "sweep1", "state": "RUNNING", "config": server.sweep, "runs": {"edges": []}}
            return {"project": {"sweep": sweep}}
        if "viewer" in query:
            viewer = {"id": "v", "entity": "team", "username": "team", "flags": "{}", "teams": {"edges": []}}
            return {"viewer": viewer, "serverInfo": {"cliVersionInfo": {"max_cli_version": "99.0"}}}
        return {}

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(commands):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.commands, server.sweep = [], list(commands), None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
