"""Answers GET /KIND after about 25 ms of calls, which is long beside the client's start. Prints its port."""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from kinds import KINDS

LONG_CALLS = {"sleep", "lock", "parallel", "subprocess"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        kind = self.path.removeprefix("/")
        for _ in range(10 if kind in LONG_CALLS else 250):
            KINDS[kind]()
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
