"""Enough of the Hugging Face hub, on loopback, to download folders by name."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from huggingface_hub import constants

COMMIT = "a" * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        api, name, rest = re.fullmatch(r"(/api/models)?/([^/]+/[^/?]+)/?([^?]*).*", self.path).groups()
        folder = Path(self.server.folders.get(name, "nowhere"))
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        if api and rest.startswith("tree"):
            below = "".join(rest.split("/", 2)[2:])
            listing = [{"type": "file", "path": n, "size": len(c), "oid": digest(c)} for n, c in files.items()]
            body = json.dumps([entry for entry in listing if entry["path"].startswith(below)]).encode()
        elif api:
            body = json.dumps({"id": name, "sha": COMMIT, "siblings": [{"rfilename": n} for n in files]}).encode()
        else:
            body = files.get(rest.split("/", 2)[-1])
        self.send_response(200 if files and body is not None else 404)
        if (not files or body is None) and (api or not self.server.is_mirror):
            self.send_header("X-Error-Code", "EntryNotFound" if files else "RepoNotFound")
        body = body or b""
        for header, value in {"X-Repo-Commit": COMMIT, "ETag": digest(body), "Content-Length": len(body)}.items():
            self.send_header(header, str(value))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def digest(content):
    return hashlib.sha1(content).hexdigest()


def point_at(monkeypatch, port):
    """The hub's client then asks this port on loopback, and starts from an empty cache in the working folder."""
    endpoint = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("hub").absolute()))
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", endpoint)
    monkeypatch.setattr("transformers.utils.hub._hf_api", None)


@contextmanager
def serving(monkeypatch, folders, is_mirror=False):
    """A mirror does not say why it answers 404."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folders, server.requests, server.is_mirror = folders, [], is_mirror
        point_at(monkeypatch, server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
