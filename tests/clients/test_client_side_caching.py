"""redis-py's own cache, which the server's invalidations keep true."""

import unittest

from redis.cache import CacheConfig
from server import running, wait_until


class ClientSideCaching(unittest.TestCase):
    def setUp(self):
        server = self.enterContext(running())
        self.writer = server.client()
        self.reader = server.client(protocol=3, cache_config=CacheConfig(), decode_responses=True)

    def test_a_repeated_read_stays_in_the_client(self):
        self.writer.set("price", 1)
        self.assertEqual([self.reader.get("price") for _ in range(10)], ["1"] * 10)
        self.assertEqual(self.writer.info("commandstats")["cmdstat_get"]["calls"], 1)

    def test_each_kind_of_change_reaches_the_reader(self):
        writer, keys = self.writer, ["a", "b", "c", "d"]
        script = "redis.call('SET', 'c', 'script')"
        for change, expected in [
            (lambda: writer.mset(dict.fromkeys(keys, "1")), ["1", "1", "1", "1"]),
            (lambda: writer.rename("a", "b"), [None, "1", "1", "1"]),
            (lambda: writer.eval(script, 0), [None, "1", "script", "1"]),
            (lambda: writer.pipeline().incr("a").incr("b").execute(), ["1", "2", "script", "1"]),
            (lambda: writer.pexpire("d", 50), ["1", "2", "script", None]),
            (writer.flushall, [None] * 4),
        ]:
            self.assertNotEqual(self.reader.mget(keys), expected)
            change()
            wait_until(str(expected), lambda expected=expected: self.reader.mget(keys) == expected)
