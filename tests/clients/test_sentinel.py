"""Three stock Sentinels fail over the group of config/sentinel, while redis-py goes on writing."""

import contextlib
import itertools
import os
import re
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

import redis
from server import (
    HOST,
    PATIENCE_SECONDS,
    ROOT,
    background,
    redis_tool,
    reserved_port,
    wait_for_port,
    wait_until,
)

NAME = "cache"
OURS, THEIRS = "SLOTWISE", "REDIS_SERVER"
# Each process syncs its file as the roles change. On a busy disk that would look like an outage.
MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


class Member:
    """A process that runs on a copy of one of the shipped files, in which only the ports differ."""

    def __init__(self, stack, command, name, primary_port=None):
        self.stack, self.command = stack, command
        self.port = stack.enter_context(reserved_port())
        self.file = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=MEMORY))) / name
        text = (ROOT / "config/sentinel" / name).read_text()
        text = re.sub(r"(?m)^port \d+", f"port {self.port}", text)
        self.file.write_text(re.sub(rf"{HOST} \d+", f"{HOST} {primary_port}", text))
        self.start()

    def start(self):
        command = [self.command[0], self.file, *self.command[1:]]
        options = {"cwd": self.file.parent, "stdout": subprocess.DEVNULL}
        self.process = self.stack.enter_context(background(command, **options))
        wait_for_port(self.process, self.port)
        # It connects again by itself when Sentinel has had all clients killed.
        client = redis.Redis(HOST, self.port, socket_timeout=PATIENCE_SECONDS)
        self.client = self.stack.enter_context(client)

    def follows(self, primary):
        info = self.client.info("replication")
        return (info.get("master_port"), info.get("master_link_status")) == (primary.port, "up")


class Writer(threading.Thread):
    """Notes each key that it wrote, under the number of replicas for which WAIT vouched."""

    def __init__(self, sentinels):
        super().__init__(daemon=True)
        addresses = [(HOST, sentinel.port) for sentinel in sentinels]
        self.finder = redis.Sentinel(addresses, socket_timeout=5)
        self.written = {0: [], 1: [], 2: []}
        self.is_stopping = threading.Event()

    def run(self):
        with self.finder.master_for(NAME) as client:
            for number in itertools.count():
                try:
                    _, replicas = (
                        client.pipeline(transaction=False).set(number, 1).wait(2, 300).execute()
                    )
                    self.written[replicas].append(number)
                except redis.RedisError:
                    self.is_stopping.wait(0.05)
                if self.is_stopping.is_set():
                    break
        for sentinel in self.finder.sentinels:
            sentinel.close()

    def stop(self):
        self.is_stopping.set()
        self.join()


class Failover(unittest.TestCase):
    def form(self, *programs):
        """The first is the primary, and the second is the one to be promoted."""
        stack = self.enterContext(contextlib.ExitStack())
        commands = [[os.environ[it], *(["--shards", 2] if it == OURS else [])] for it in programs]
        primary = Member(stack, commands[0], "primary.conf")
        replicas = [Member(stack, it, "replica.conf", primary.port) for it in commands[1:]]
        replicas[1].client.config_set("replica-priority", 0)
        wait_until("they follow", lambda: all(replica.follows(primary) for replica in replicas))
        command = [redis_tool("redis-sentinel")]
        self.sentinels = [Member(stack, command, "sentinel.conf", primary.port) for _ in range(3)]
        self.tell_sentinels("DEBUG", "INFO-PERIOD", 500, "PUBLISH-PERIOD", 250)
        # On a busy machine a Sentinel may distrust its clock, or a vote be split.
        self.tell_sentinels("DEBUG", "TILT-PERIOD", 2000)
        self.tell_sentinels("SET", NAME, "failover-timeout", 5000)
        # Nor may a stall before the kill pass for a death.
        self.tell_sentinels("SET", NAME, "down-after-milliseconds", PATIENCE_SECONDS * 1000)
        wait_until("they know all", lambda: all(map(self.knows_all, self.sentinels)))
        return primary, *replicas

    @staticmethod
    def knows_all(sentinel):
        group, replicas = (
            sentinel.client.sentinel_master(NAME),
            sentinel.client.sentinel_slaves(NAME),
        )
        linked = [replica for replica in replicas if replica["master-link-status"] == "ok"]
        return group["num-other-sentinels"] == 2 and len(linked) == 2

    def tell_sentinels(self, *words):
        for sentinel in self.sentinels:
            sentinel.client.execute_command("SENTINEL", *words)

    def kill_primary(self, old, new, other):
        writer = Writer(self.sentinels)
        writer.start()
        self.addCleanup(writer.stop)
        wait_until("both replicas confirm writes", lambda: len(writer.written[2]) > 20)
        old.process.kill()
        old.process.wait()
        self.tell_sentinels("SET", NAME, "down-after-milliseconds", 1000)
        wait_until("the other replica follows the new primary", lambda: other.follows(new))
        before = len(writer.written[1])
        wait_until("the client writes again", lambda: len(writer.written[1]) > before + 1)
        writer.stop()
        self.tell_sentinels("SET", NAME, "down-after-milliseconds", 5000)

        confirmed = writer.written[2] + writer.written[1][before:]
        for member in (new, other):
            self.assertEqual(member.client.exists(*confirmed), len(confirmed))
        self.assertNotRegex(new.file.read_text(), r"(?m)^replicaof 127")
        self.assertIn(f"replicaof {HOST} {new.port}\n", other.file.read_text())
        return confirmed

    def test_a_group_of_slotwise(self):
        old, new, other = self.form(OURS, OURS, OURS)
        confirmed = self.kill_primary(old, new, other)

        old.start()
        wait_until("the old primary is made a replica", lambda: old.follows(new))
        wait_until("it has caught up", lambda: old.client.exists(*confirmed) == len(confirmed))

        other.client.config_set("busy-reply-threshold", 10)
        with self.assertRaisesRegex(redis.ResponseError, "SCRIPT KILL"):
            other.client.eval("while true do end", 0)

    def test_from_redis_to_slotwise(self):
        self.kill_primary(*self.form(THEIRS, OURS, THEIRS))

    def test_from_slotwise_to_redis(self):
        self.kill_primary(*self.form(OURS, THEIRS, OURS))
