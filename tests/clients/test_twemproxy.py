"""twemproxy, which shares keys among plain servers."""

import unittest

import redis
from server import DEBIAN, HOST, PATIENCE_SECONDS, background, reserved_port, running, wait_for_port

ROOT = DEBIAN / "nutcracker"
KEYS = {f"key:{number}": str(number) for number in range(300)}
POOL = """\
pool:
  listen: {host}:{port}
  hash: murmur
  hash_tag: "{{}}"
  distribution: ketama
  redis: true
  servers:
    - {host}:{ports[0]}:1 first
    - {host}:{ports[1]}:1 second
"""


class Twemproxy(unittest.TestCase):
    def setUp(self):
        self.servers = [self.enterContext(running()) for _ in range(2)]
        port, stats = (self.enterContext(reserved_port()) for _ in range(2))
        settings = self.servers[0].directory / "nutcracker.yml"
        ports = [server.port for server in self.servers]
        settings.write_text(POOL.format(host=HOST, port=port, ports=ports))
        command = [ROOT / "usr/sbin/nutcracker", "-c", settings, "-a", HOST, "-s", stats]
        command += ["-o", settings.with_name("nutcracker.log")]
        libraries = {"LD_LIBRARY_PATH": ":".join(map(str, ROOT.glob("usr/lib/*-gnu")))}
        wait_for_port(self.enterContext(background(command, env=libraries)), port)
        # It closes a connection that sends HELLO or CLIENT SETINFO.
        plain = {"protocol": 2, "driver_info": None, "decode_responses": True}
        self.proxy = self.enterContext(
            redis.Redis(HOST, port, socket_timeout=PATIENCE_SECONDS, **plain)
        )

    def test_commands_with_many_keys_are_shared_out(self):
        self.proxy.mset(KEYS)
        sizes = [server.client().dbsize() for server in self.servers]
        self.assertTrue(min(sizes) > 0 and sum(sizes) == len(KEYS), sizes)
        self.assertEqual(self.proxy.mget(KEYS), list(KEYS.values()))
        self.assertEqual(self.proxy.delete(*KEYS), len(KEYS))

    def test_a_pipeline_keeps_its_order(self):
        pipeline = self.proxy.pipeline(transaction=False)
        for key, value in KEYS.items():
            pipeline.rpush(key, value).lpop(key)
        self.assertEqual(pipeline.execute(), [it for value in KEYS.values() for it in (1, value)])

    def test_tagged_keys_meet_on_one_server(self):
        self.proxy.sadd("{user}:a", "x", "y")
        self.proxy.sadd("{user}:b", "y")
        script = "return redis.call('sinter', KEYS[1], KEYS[2])"
        self.assertEqual(self.proxy.eval(script, 2, "{user}:a", "{user}:b"), ["y"])
