"""redis-py's bf() and cms(), under both protocols."""

import unittest

import redis
import server


class Resp2(unittest.TestCase):
    protocol = 2

    def setUp(self):
        client = self.enterContext(server.running()).client(protocol=self.protocol)
        self.bf, self.cms = client.bf(), client.cms()

    def assert_info(self, info, fields):
        """redis-py gives an object under RESP2, and the server's own map under RESP3."""
        for (attribute, label), value in fields.items():
            actual = getattr(info, attribute) if self.protocol == 2 else info[label]
            self.assertEqual(actual, value, attribute)

    def test_a_bloom_filter_scales(self):
        self.assertTrue(self.bf.create("seen", 0.001, 2, expansion=4))
        self.assertEqual(self.bf.add("seen", "a"), 1)
        self.assertEqual(self.bf.madd("seen", "a", "b", "c"), [0, 1, 1])
        self.assertEqual(self.bf.exists("seen", "c"), 1)
        self.assertEqual(self.bf.mexists("seen", "a", "z"), [1, 0])
        self.assertEqual(self.bf.card("seen"), 3)
        self.assert_info(
            self.bf.info("seen"),
            {
                ("capacity", b"Capacity"): 10,
                ("filterNum", b"Number of filters"): 2,
                ("insertedNum", b"Number of items inserted"): 3,
                ("expansionRate", b"Expansion rate"): 4,
            },
        )

    def test_a_bloom_filter_refuses(self):
        with self.assertRaisesRegex(redis.ResponseError, "not found"):
            self.bf.insert("fixed", ["a"], noCreate=True)
        added = self.bf.insert("fixed", ["a", "b"], 2, 0.001, noScale=True)
        self.assertEqual(added, [1, 1])
        with self.assertRaisesRegex(redis.ResponseError, "is full"):
            self.bf.add("fixed", "c")

    def test_a_bloom_filter_keeps_to_its_error_rate(self):
        self.bf.reserve("users", 0.01, 1000)
        members = [f"user:{n}" for n in range(20_000)]
        self.bf.madd("users", *members)
        self.assertTrue(all(self.bf.mexists("users", *members)))
        strangers = self.bf.mexists("users", *range(100_000))
        self.assertLess(sum(strangers) / len(strangers), 0.011)

    def test_count_min_sketches_count_and_merge(self):
        self.assertTrue(self.cms.initbyprob("monday", 0.001, 0.01))
        for key in ("tuesday", "week"):
            self.assertTrue(self.cms.initbydim(key, 2000, 7))
        self.assertEqual(self.cms.incrby("monday", ["a", "b"], [5, 3]), [5, 3])
        self.assertEqual(self.cms.incrby("tuesday", ["a"], [2]), [2])
        self.assertTrue(self.cms.merge("week", 2, ["monday", "tuesday"], [1, 10]))
        self.assertEqual(self.cms.query("week", "a", "b", "c"), [25, 3, 0])
        self.assert_info(
            self.cms.info("week"),
            {
                ("width", b"width"): 2000,
                ("depth", b"depth"): 7,
                ("count", b"count"): 28,
            },
        )


class Resp3(Resp2):
    protocol = 3
