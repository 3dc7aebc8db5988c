"""Asks for some tokens, and prints the time between each two."""

import itertools
import socket
import sys
import time

with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    server.sendall(bytes(int(sys.argv[2])))
    times = [time.perf_counter() for _ in range(int(sys.argv[2])) if server.recv(1)]
for before, after in itertools.pairwise(times):
    print("tpot", after - before, "s")
