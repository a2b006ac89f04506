"""Runs the binary that SLOTWISE names, on four shards and a private Unix socket."""

import contextlib
import os
import socket
import subprocess
import tempfile
import time

PATIENCE_SECONDS = 20


@contextlib.contextmanager
def running():
    """Yields the socket's path once the server listens there."""
    with tempfile.TemporaryDirectory() as directory:
        path = os.path.join(directory, "socket")
        flags = ["--port", "0", "--unixsocket", path, "--save", "", "--shards", "4"]
        command = [os.environ["SLOTWISE"], *flags, "--loglevel", "warning"]
        with subprocess.Popen(command, cwd=directory) as process:
            try:
                deadline = time.monotonic() + PATIENCE_SECONDS
                while not listens(path):
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError("the server did not start")
                    time.sleep(0.01)
                yield path
            finally:
                process.kill()


def listens(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0
