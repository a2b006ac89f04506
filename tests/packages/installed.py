"""Runs an installed slotwise, away from the checkout. `make test-packages` makes what it needs."""

import os
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

TRIAL = Path(os.environ["TRIAL"])
DEBIAN = Path(os.environ["DEBIAN"])
TOOLS = Path(os.environ["REDIS_SERVER"]).parent
CONFIG = Path(__file__).resolve().parents[2] / "config"
PROGRAM = TRIAL / "bin/slotwise"
PATIENCE = 60


def debian_tool(name):
    """The command for a tool of the `packaging` set, with the libraries that came with it."""
    root = DEBIAN / "packaging"
    libraries = ":".join(map(str, [*root.glob("**/lib/*-gnu"), *root.glob("**/lib/*-gnu/systemd")]))
    return ["env", f"LD_LIBRARY_PATH={libraries}", root / "usr/bin" / name]


class Trial(unittest.TestCase):
    """A test with a directory and a port of its own."""

    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.port = self.reserve_port()

    def reserve_port(self):
        holder = self.enterContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return str(holder.getsockname()[1])

    def attempt(self, *command):
        return subprocess.run(
            command, cwd=self.home, capture_output=True, text=True, timeout=PATIENCE, check=False
        )

    def output(self, *command):
        done = self.attempt(*command)
        self.assertEqual(done.returncode, 0, f"{command}: {done.stdout}{done.stderr}")
        return done.stdout

    def call(self, *words):
        return self.attempt(TOOLS / "redis-cli", "-p", self.port, *words).stdout.strip()

    def wait_until(self, what, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline, f"gave up waiting until {what}")
            time.sleep(0.02)

    def start(self, *command):
        server = subprocess.Popen(command, cwd=self.home, stdout=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        self.addCleanup(self.call, "SHUTDOWN", "NOSAVE", "NOW")
        self.wait_until("it answers", lambda: server.poll() or self.call("PING") == "PONG")
        self.assertIsNone(server.poll())
        return server

    def assert_serves_the_benchmark(self):
        report = self.output(TOOLS / "redis-benchmark", "-p", self.port, "-n", "300", "--csv")
        self.assertIn('"MSET (10 keys)"', report)
        self.assertEqual(self.call("GET", "counter:__rand_int__"), "300")
        self.assertEqual(self.call("INFO", "errorstats"), "# Errorstats")
