"""`bridge ADDRESS SOCKET gpus|nodes`: connects a tuning run to workers in Ray's actors.

It prints the actors as a line of JSON, and serves until its input closes. A connection to the
socket begins with an actor's number on a line, and is then the input and output of a new worker.
"""

import contextlib
import json
import os
import socket
import sys
import threading
import time
from collections.abc import Sequence

from tunewright._ray.host import CHUNK_BYTES, Host

# The workers get this long to clean up before their actors end.
_PARTING_SECONDS = 1.5


def _pass_output(host: Host, worker: str, connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        try:
            while data := host.read(worker):
                connection.sendall(data)
        finally:
            connection.shutdown(socket.SHUT_RDWR)


def _serve(connection: socket.socket, hosts: Sequence[Host]) -> None:
    with connection, connection.makefile("rb") as reader, contextlib.suppress(OSError):
        host = hosts[int(reader.readline())]
        try:
            worker = host.start()
        except OSError as error:
            connection.sendall(f"{error}\n".encode())
            return
        output = (host, worker, connection)
        threading.Thread(target=_pass_output, args=output, daemon=True).start()
        try:
            while data := reader.read1(CHUNK_BYTES):
                host.write(worker, data)
        finally:
            host.stop(worker)


def _accept(listener: socket.socket, hosts: Sequence[Host], served: list[threading.Thread]) -> None:
    while True:
        thread = threading.Thread(target=_serve, args=(listener.accept()[0], hosts), daemon=True)
        thread.start()
        served.append(thread)


def main(address: str, path: str, devices: str) -> None:
    # Ray prints what it likes.
    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from tunewright._ray.cluster import connected

    with connected(address, devices == "gpus") as actors:
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(path)
        listener.listen(socket.SOMAXCONN)
        served: list[threading.Thread] = []
        threading.Thread(target=_accept, args=(listener, actors, served), daemon=True).start()
        facts = [
            {"node": one.node_name, "gpu": one.gpu, "measures": one.measures, "builds": one.builds}
            for one in actors
        ]
        print(json.dumps(facts), file=output, flush=True)
        sys.stdin.read()
        deadline = time.monotonic() + _PARTING_SECONDS
        for thread in served:
            thread.join(max(deadline - time.monotonic(), 0))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        sys.exit(str(error))
