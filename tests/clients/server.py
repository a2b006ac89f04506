"""Runs servers on loopback, each in a directory of its own, for as long as a test needs them."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import redis

ROOT = Path(__file__).resolve().parents[2]
DEBIAN = ROOT / "target/debian"
HOST = "127.0.0.1"
PATIENCE_SECONDS = 60

T = TypeVar("T")


def wait_until(what: str, probe: Callable[[], T]) -> T:
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.02)
    return found


@contextlib.contextmanager
def reserved_port(wanted: int = 0) -> Iterator[int]:
    """A port that the kernel gives to nobody else, while a server can still bind it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, wanted))
        yield holder.getsockname()[1]


@contextlib.contextmanager
def reserved_ports(count: int) -> Iterator[int]:
    """The first of so many ports in a row."""
    while True:
        with contextlib.ExitStack() as held:
            first = held.enter_context(reserved_port())
            try:
                for port in range(first + 1, first + count):
                    # One that is merely reserved could be reserved again, but not bound plainly.
                    with socket.socket() as probe:
                        probe.bind((HOST, port))
                    held.enter_context(reserved_port(port))
            except (OSError, OverflowError):
                continue
            yield first
            return


def redis_tool(name: str) -> Path:
    """A program that came with Redis, such as redis-cli."""
    return Path(os.environ["REDIS_SERVER"]).with_name(name)


def output_of(*command: object, **options: Any) -> str:
    """Runs a program to its end, and raises ChildProcessError if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, check=False, capture_output=True, text=True, timeout=PATIENCE_SECONDS, **options
    )
    if done.returncode != 0:
        raise ChildProcessError(f"{words} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextlib.contextmanager
def background(command: Sequence[object], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a program until the block ends."""
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_port(process: subprocess.Popen[bytes], port: int) -> None:
    def listens() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{process.args!r} has exited")
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    wait_until(f"port {port} is open", listens)


class Server:
    """The server that the variable `program` names. slotwise gets four shards."""

    def __init__(self, cleanup: contextlib.ExitStack, flags: Sequence[object], program: str):
        self.cleanup, self.flags, self.program = cleanup, flags, program
        self.directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.port = cleanup.enter_context(reserved_port())
        self.url = f"redis://{HOST}:{self.port}"
        self.start()

    def start(self, *more_flags: object, program: str | None = None) -> None:
        self.program = program or self.program
        flags = ["--port", self.port, "--bind", HOST, "--logfile", "log"]
        flags += ["--shards", 4] if self.program == "SLOTWISE" else []
        command = [os.environ[self.program], *self.flags, *flags, *more_flags]
        self.process = self.cleanup.enter_context(background(command, cwd=self.directory))
        wait_for_port(self.process, self.port)

    def stop(self) -> None:
        self.process.terminate()
        if self.process.wait(PATIENCE_SECONDS) != 0:
            raise RuntimeError((self.directory / "log").read_text())

    def client(self, **options: Any) -> redis.Redis:
        """It is closed when the server's block ends."""
        options.setdefault("socket_timeout", PATIENCE_SECONDS)
        client = redis.Redis(HOST, self.port, **options)
        self.cleanup.callback(client.close)
        return client


@contextlib.contextmanager
def running(*flags: object, program: str = "SLOTWISE") -> Iterator[Server]:
    with contextlib.ExitStack() as cleanup:
        yield Server(cleanup, flags, program)


if __name__ == "__main__":
    # For tests in other languages: runs a command, with REDIS_URL naming a fresh server.
    with running() as served:
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"REDIS_URL": served.url}))
