"""A server of streamed completions whose timings are known. Its arguments are a port and a file of settings."""

import itertools
import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SETTINGS = {"ttft": 0, "tpot": 0, "word": "a", "most_tokens": 1000, "stall": 0, "fault": None, "log": None}
SETTINGS |= json.loads(Path(sys.argv[2]).read_text())
NUMBERS = itertools.count(1)


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        self.begin(200)
        self.wfile.write(json.dumps({"data": [{"id": "mock", "meta": {"n_vocab": 50}}]}).encode())

    def do_POST(self):
        began, number = time.perf_counter(), next(NUMBERS)
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if SETTINGS["log"]:
            with open(SETTINGS["log"], "a") as log:
                log.write(json.dumps(request) + "\n")
        fault = SETTINGS["fault"] if number % 7 == 0 else None
        self.begin(503 if fault == "refuse" else 200)
        tokens = min(request["max_tokens"], SETTINGS["most_tokens"])
        first = began + SETTINGS["ttft"] + (SETTINGS["stall"] if number % 20 == 0 else 0)
        for token in range(tokens):
            time.sleep(max(0, first + token * SETTINGS["tpot"] - time.perf_counter()))
            self.event({"choices": [{"text": SETTINGS["word"], "finish_reason": None}]})
            if fault == "hang up":
                return
        self.event({"choices": [{"text": "", "finish_reason": "length"}]})
        self.event({"choices": [], "usage": {"completion_tokens": tokens}})
        self.wfile.write(b"data: [DONE]\n\n")

    def begin(self, status):
        self.send_response(status)
        self.end_headers()

    def event(self, event):
        self.wfile.write(f"data: {json.dumps(event)}\r\n\r\n".encode())

    def log_message(self, *_):
        pass


ThreadingHTTPServer.request_queue_size = 256
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
