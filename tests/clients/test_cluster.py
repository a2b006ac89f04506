"""Cluster-aware clients, on a cluster of processes and on a cluster of cores."""

import os
import unittest
from pathlib import Path

from redis.cluster import LoadBalancingStrategy, RedisCluster
from server import (
    HOST,
    PATIENCE_SECONDS,
    Server,
    output_of,
    redis_tool,
    reserved_port,
    reserved_ports,
    running,
    wait_until,
)

KEYS = {f"key:{number}": str(number) for number in range(300)}


class Clients:
    """What must hold in both modes. Clients are given the first of `servers`."""

    servers: list[Server]

    def setUp(self):
        self.port = self.servers[0].port
        self.cluster = self.connect()
        self.cluster.flushall()

    def connect(self, **options) -> RedisCluster:
        options |= {"decode_responses": True, "socket_timeout": PATIENCE_SECONDS}
        return self.enterContext(RedisCluster(HOST, self.port, **options))

    def test_redis_py_spreads_keys_and_adds_them_up(self):
        for protocol in (2, 3):
            cluster = self.connect(protocol=protocol)
            cluster.mset_nonatomic(KEYS)
            self.assertEqual(cluster.mget_nonatomic(list(KEYS)), list(KEYS.values()))
            sizes = [cluster.dbsize(target_nodes=node) for node in cluster.get_primaries()]
            self.assertTrue(len(sizes) >= 3 and min(sizes) > 0, sizes)
            self.assertEqual(sum(sizes), len(KEYS))
            self.assertCountEqual(cluster.scan_iter(count=50), KEYS)
            slot = cluster.keyslot("key:7")
            self.assertIn("key:7", cluster.cluster_get_keys_in_slot(slot, 10))
            self.assertEqual(cluster.delete(*KEYS), len(KEYS))

    def test_redis_py_pipelines_transactions_and_scripts(self):
        pipeline = self.cluster.pipeline()
        for key in KEYS:
            pipeline.incr(key)
        self.assertEqual(pipeline.execute(), [1] * len(KEYS))
        with self.cluster.pipeline(transaction=True) as transaction:
            transaction.rpush("{user}:queue", "a").lmove("{user}:queue", "{user}:done")
            self.assertEqual(transaction.execute(), [1, "a"])
        script = self.cluster.register_script("return redis.call('incrby', KEYS[1], ARGV[1])")
        self.assertEqual([script([key], [2]) for key in list(KEYS)[:20]], [3] * 20)

    def test_redis_py_hears_shard_channels(self):
        with self.cluster.pubsub() as listener:
            listener.ssubscribe("news")
            wait_until("it has subscribed", listener.get_sharded_message)
            self.cluster.spublish("news", "hello")
            self.assertEqual(wait_until("it hears", listener.get_sharded_message)["data"], "hello")

    def test_ioredis_and_bullmq(self):
        script = Path(__file__).parent / "node/cluster.js"
        output_of("node", script, env=os.environ | {"REDIS_URL": self.servers[0].url})

    def test_redis_cli_follows_redirections(self):
        port = self.cluster.get_node_from_key("foo").port
        lines = "SET bar 1\nSET foo 2\nINCR bar\n"
        said = output_of(redis_tool("redis-cli"), "-c", "-p", port, input=lines).splitlines()
        self.assertEqual([line for line in said if not line.startswith("->")], ["OK", "OK", "2"])
        self.assertEqual(self.cluster.mget_nonatomic("bar", "foo"), ["2", "2"])

    def test_redis_benchmark(self):
        load = ["-t", "set,get,lpush,mset", "-n", 2000, "-c", 12, "-r", 100, "-q"]
        said = output_of(redis_tool("redis-benchmark"), "--cluster", "-p", self.port, *load)
        self.assertEqual(said.count("requests per second"), 4, said)
        for node in self.cluster.get_primaries():
            self.assertGreater(self.cluster.dbsize(target_nodes=node), 0)


class Processes(Clients, unittest.TestCase):
    """Three primaries, and a replica of the first."""

    @classmethod
    def setUpClass(cls):
        def node() -> Server:
            bus = cls.enterClassContext(reserved_port())
            flags = ["--cluster-enabled", "yes", "--cluster-port", bus]
            return cls.enterClassContext(running(*flags, "--repl-diskless-sync-delay", 0))

        cls.servers = [node() for _ in range(4)]
        addresses = [f"{HOST}:{server.port}" for server in cls.servers]
        manage = [redis_tool("redis-cli"), "--cluster"]
        output_of(*manage, "create", *addresses[:3], "--cluster-yes")
        first = cls.servers[0].client(decode_responses=True).execute_command("CLUSTER MYID")
        as_replica = ["--cluster-slave", "--cluster-master-id", first]
        output_of(*manage, "add-node", addresses[3], addresses[0], *as_replica)
        for client in [server.client() for server in cls.servers]:
            wait_until("it is up", lambda it=client: it.cluster("info")["cluster_state"] == "ok")

    def test_redis_py_reads_from_replicas(self):
        self.cluster.set("bar", "1")
        replica = self.servers[3].client()
        wait_until("the replica has it", replica.dbsize)
        primary = self.servers[0].client()
        wait_until("it is listed", lambda: len(min(primary.execute_command("CLUSTER SLOTS"))) == 4)
        cluster = self.connect(load_balancing_strategy=LoadBalancingStrategy.RANDOM_REPLICA)
        wait_until(
            "the replica serves a read",
            lambda: cluster.get("bar") == "1" and replica.info("stats")["keyspace_hits"],
        )

    def test_redis_py_follows_a_slot_that_moves(self):
        source, target = (server.client(decode_responses=True) for server in self.servers[1:3])
        names = [source.execute_command("CLUSTER MYID"), target.execute_command("CLUSTER MYID")]
        keys, slot = ["{c}1", "{c}2"], self.cluster.keyslot("c")
        self.cluster.mset(dict.fromkeys(keys, 1))
        target.execute_command("CLUSTER SETSLOT", slot, "IMPORTING", names[0])
        source.execute_command("CLUSTER SETSLOT", slot, "MIGRATING", names[1])
        for count, key in enumerate(keys, start=2):
            source.migrate(HOST, self.servers[2].port, key, 0, PATIENCE_SECONDS * 1000)
            self.assertEqual([self.cluster.incr(key) for key in keys], [count, count])
        for node in (target, source):
            node.execute_command("CLUSTER SETSLOT", slot, "NODE", names[1])
        self.assertEqual(self.cluster.mget(keys), ["3", "3"])


class Cores(Clients, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        base = cls.enterClassContext(reserved_ports(4))
        flags = ["--cluster-enabled", "cores", "--cluster-core-port-base", base]
        cls.servers = [cls.enterClassContext(running(*flags))]
