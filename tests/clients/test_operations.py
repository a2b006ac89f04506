"""The procedures of docs/operations.md."""

import contextlib
import os
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import redis
from manual import examples
from server import HOST, output_of, running, wait_until

STEPS = examples("operations.md", "sh")
FLAGS = ["--enable-debug-command", "yes", "--repl-diskless-sync-delay", 0]
LIBRARY = "#!lua name=kept\nredis.register_function('answer', function() return 42 end)"


def run(step, **variables):
    programs = [Path(os.environ[name]).parent for name in ("SLOTWISE", "REDIS_SERVER")]
    variables["PATH"] = os.pathsep.join(map(str, [*programs, os.environ["PATH"]]))
    environment = {name: str(value) for name, value in variables.items()}
    output_of("sh", "-euc", STEPS["Helpers"] + STEPS[step], env=environment)


def digest(server):
    client = server.client()
    wait_until("it has loaded", lambda: not client.info()["loading"])
    return client.execute_command("DEBUG", "DIGEST")


def fill(client):
    with client.pipeline(transaction=False) as pipeline:
        for n in range(200):
            pipeline.set(f"s{n}", n, ex=3600).hset(f"h{n}", "f", n).xadd(f"x{n}", {"f": n})
        pipeline.function_load(LIBRARY).execute()


@contextlib.contextmanager
def counting(servers):
    """Meanwhile, adds to a counter on whichever server takes it. Yields the values acknowledged."""
    clients, acknowledged, stop = [server.client() for server in servers], [], threading.Event()

    def count():
        while not stop.wait(0.001):
            try:
                acknowledged.append(clients[0].incr("counter"))
            except (redis.ReadOnlyError, redis.ConnectionError):
                clients.reverse()

    with ThreadPoolExecutor() as pool:
        counter = pool.submit(count)
        try:
            yield acknowledged
        finally:
            stop.set()
        counter.result()


class Operations(unittest.TestCase):
    def setUp(self):
        self.files = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="with space ")))
        self.backup = self.files / "backup.rdb"

    def test_a_restore_takes_a_primary_and_its_replica_back_to_the_backup(self):
        for step, aof in [("From another host", "yes"), ("On the server's host", "no")]:
            with (
                self.subTest(step),
                running(*FLAGS, "--appendonly", aof) as server,
                running(*FLAGS, "--replicaof", HOST, server.port) as replica,
            ):
                client = server.client()
                run("1. The replicas", REPLICA=replica.url)
                fill(client)
                before = digest(server)
                run(step, SERVER=server.url, DIR=server.directory, BACKUP=self.backup)
                client.flushall()
                client.function_flush()
                client.set("mistake", 1)
                self.assertEqual(client.wait(1, 30_000), 1)
                server.stop()
                run("Restore", DIR=server.directory, BACKUP=self.backup)
                server.start("--shards", 3)
                self.assertEqual(digest(server), before)
                self.assertEqual(client.fcall("answer", 0), 42)
                wait_until("the replica follows", lambda before=before: digest(replica) == before)

    def test_a_failed_save_or_a_damaged_backup_replaces_nothing(self):
        server = self.enterContext(running(*FLAGS))
        digest(server)
        data = server.directory / "dump.rdb"
        self.backup.write_bytes(b"REDIS0009 and then damage")
        data.mkdir()
        with self.assertRaises(ChildProcessError):
            run("On the server's host", SERVER=server.url, DIR=data.parent, BACKUP=self.backup)
        with self.assertRaises(ChildProcessError):
            run("Restore", DIR=server.directory, BACKUP=self.backup)
        self.assertEqual(self.backup.read_bytes(), b"REDIS0009 and then damage")
        self.assertTrue(data.is_dir())

    def test_a_wait_ends_if_the_server_has_gone(self):
        server = self.enterContext(running(*FLAGS))
        digest(server)
        server.stop()
        with self.assertRaises(ChildProcessError):
            run("1. The replicas", REPLICA=server.url)

    def upgrade_from(self, program):
        files = [self.files / "primary.conf", self.files / "replica.conf"]
        files[0].write_text("")
        primary = self.enterContext(running(files[0], *FLAGS, program=program))
        files[1].write_text(f"replicaof {HOST} {primary.port}\n")
        replica = self.enterContext(running(files[1], *FLAGS, program=program))
        fill(primary.client())
        run("1. The replicas", REPLICA=replica.url)

        def goes_on():
            so_far = len(acknowledged)
            wait_until("writes go on", lambda: len(acknowledged) > so_far + 20)

        def upgrade(server):
            goes_on()
            server.stop()
            goes_on()
            server.start(program="SLOTWISE")
            run("1. The replicas", REPLICA=server.url)

        with counting([primary, replica]) as acknowledged:
            upgrade(replica)
            target = {"REPLICA_HOST": HOST, "REPLICA_PORT": replica.port}
            run("2. The roles", PRIMARY=primary.url, REPLICA=replica.url, **target)
            upgrade(primary)
            goes_on()
        self.assertEqual(acknowledged, list(range(1, len(acknowledged) + 1)))
        self.assertEqual(int(replica.client().get("counter")), len(acknowledged))
        wait_until("the two are equal", lambda: digest(primary) == digest(replica))
        self.assertEqual(primary.client().info()["role"], "slave")
        self.assertEqual(replica.client().info()["sync_full"], 0)

    def test_a_rolling_upgrade_loses_no_write(self):
        self.upgrade_from("SLOTWISE")

    def test_the_same_steps_replace_redis(self):
        self.upgrade_from("REDIS_SERVER")
