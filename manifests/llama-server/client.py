"""Streams completions from llama.cpp's server, and prints the time to the first token and for each later one."""

import argparse
import json
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

PROMPT = list(range(3, 67))
TOKENS = 32


def stream(port: int) -> list[float]:
    """The seconds from the request to each token."""
    request = {"prompt": PROMPT, "n_predict": TOKENS, "stream": True, "temperature": 0, "ignore_eos": True}
    connection, began = HTTPConnection("127.0.0.1", port), time.perf_counter()
    # A cached prompt would leave nothing to do before the first token.
    connection.request("POST", "/completion", json.dumps({**request, "cache_prompt": False}))
    events = (json.loads(line[5:]) for line in connection.getresponse() if line.startswith(b"data:"))
    times = [time.perf_counter() - began for event in events if event.get("content")]
    if len(times) != TOKENS:
        raise SystemExit(f"the server sent {len(times)} tokens of {TOKENS}")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--users", type=int, default=1)
    args = parser.parse_args()
    with ThreadPoolExecutor(args.users) as users:
        streams = list(users.map(stream, [args.port] * args.users))
    # Who is served first is a race, so each figure is the mean over all users.
    print("ttft", sum(times[0] for times in streams) / args.users, "s")
    print("tpot", sum(times[-1] - times[0] for times in streams) / args.users / (TOKENS - 1), "s")
    print("throughput", args.users * TOKENS / max(times[-1] for times in streams), "tok/s")


if __name__ == "__main__":
    main()
