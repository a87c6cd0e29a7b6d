"""Keeps what it is sent in memory (PUT /memory-N) or in a synced file (PUT /disk-N). GET / gives the digest of each."""
import hashlib
import json
import os
import socketserver
from http.server import BaseHTTPRequestHandler

memory = {}
os.makedirs("slots", exist_ok=True)


def store(name, content):
    with open("unfinished", "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.rename("unfinished", f"slots/{name}")


def load(name):
    with open(f"slots/{name}", "rb") as file:
        # So that the bytes come from the layers, and not from the guest's page cache.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return file.read()


class Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        name, length = self.path[1:], int(self.headers["Content-Length"])
        content = self.rfile.read(length)
        if len(content) == length:
            self.answer(lambda: (store if name.startswith("disk") else memory.__setitem__)(name, content))

    def do_GET(self):
        def digests():
            contents = {**memory, **{name: load(name) for name in os.listdir("slots")}}
            return {name: hashlib.md5(content).hexdigest() for name, content in contents.items()}

        self.answer(digests)

    def answer(self, work):
        try:
            status, body = 200, json.dumps(work()).encode()
        except OSError as error:
            status, body = 507, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


# One request at a time, so a write whose answer was lost cannot land after a later read.
Handler.timeout = 20
socketserver.TCPServer(("0.0.0.0", 8000), Handler).serve_forever()
