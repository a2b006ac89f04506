"""Each recipe of docs/recipes.md, run from the page."""

import os
import re
import sys
import time
import types
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from unittest import mock

from manual import examples
from server import output_of, running, wait_until

CODE = "\n\n".join(examples("recipes.md", "python").values())
HOUR_MS = 3_600_000


def crowd(count, work):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, range(count)))


class Recipes(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.enterClassContext(mock.patch.dict(os.environ, REDIS_URL=cls.start().url))
        cls.page = types.ModuleType("recipes")
        exec(CODE, vars(cls.page))  # noqa: S102
        cls.r = cls.enterClassContext(cls.page.r)
        cls.enterClassContext(cls.page.near)

    @classmethod
    def start(cls):
        return cls.enterClassContext(running())

    def setUp(self):
        self.r.flushall()
        self.rows = {"a": "old"}
        self.load = mock.Mock(side_effect=self.rows.get)

    def test_the_page_is_tidy_and_all_of_it_is_tested(self):
        output_of(sys.executable, "-m", "ruff", "check", "-nq", "-", input=CODE)
        tests = Path(__file__).read_text()
        for name in re.findall(r"^def (\w+)", CODE, re.MULTILINE):
            self.assertTrue(f"page.{name}" in tests or CODE.count(f"{name}(") > 1, name)

    def test_cache_aside(self):
        self.assertEqual([self.page.cached(key, self.load) for key in "aab"], ["old", "old", None])
        self.assertEqual(self.load.call_count, 2)
        self.page.update("a", "new", self.rows.__setitem__)
        self.assertEqual(self.page.cached("a", self.load), "new")

    def test_penetration(self):
        self.page.created("a")
        self.page.created("gone")
        found = [self.page.guarded(key, self.load) for key in ["a", "never", "gone"] * 2]
        self.assertEqual(found, ["old", None, None] * 2)
        self.assertEqual(self.load.call_args_list, [mock.call("a"), mock.call("gone")])
        self.rows["gone"] = "-"
        self.page.created("gone")
        self.assertEqual(self.page.guarded("gone", self.load), "-")

    def test_a_rebuild_lock(self):
        self.assertEqual(crowd(40, lambda _: self.page.rebuilt_once("a", self.load)), ["old"] * 40)
        self.assertEqual(self.load.call_count, 1)

    def test_logical_expiry(self):
        self.assertEqual(self.page.logically_expiring("a", self.load), "old")
        self.r.expire("fresh:a", 0)

        def rebuild(key):
            self.assertEqual(self.page.logically_expiring(key, self.load), "old")
            return "new"

        self.assertEqual(self.page.logically_expiring("a", rebuild), "new")
        self.assertEqual(self.page.logically_expiring("a", self.load), "new")
        self.assertEqual(self.load.call_count, 1)

    def test_avalanche(self):
        self.r.set("0", "newer", ex=3500)
        self.page.warm({str(n): "row" for n in range(100)})
        lives = {self.r.ttl(n) for n in range(100)}
        self.assertTrue(len(lives) > 50 and 2800 < min(lives) and max(lives) <= 4200, lives)
        self.assertEqual(self.r.mget(0, 1), ["newer", "row"])

    def test_two_levels(self):
        def hits_of_a_read():
            before = self.r.info()["keyspace_hits"]
            self.assertEqual(self.page.two_level("a", self.load), "old")
            return self.r.info()["keyspace_hits"] - before

        wait_until("it is read from the server", hits_of_a_read)
        self.assertEqual((hits_of_a_read(), self.load.call_count), (0, 1))
        self.page.update("a", "new", self.rows.__setitem__)
        wait_until("it is invalidated", lambda: self.page.two_level("a", self.load) == "new")

    def test_hot_keys(self):
        hot = self.page.hottest(lambda: crowd(200, lambda n: self.r.incr("hot" if n % 2 else n)))
        self.assertEqual(hot, "hot")
        crowd(200, lambda _: self.page.count("likes"))
        self.assertEqual(self.page.total("likes"), 200)
        self.assertGreater(len(self.r.keys("likes:*")), 8)

    def test_big_keys(self):
        fields = {f"f{n}": str(n) for n in range(600)}
        self.r.pipeline().hset("big", mapping=fields).set("small", "x" * 100).execute()
        self.assertEqual(self.page.biggest(), "big")
        self.page.split("big")
        self.assertEqual({f: self.r.hget(self.page.bucket("big", f), f) for f in fields}, fields)
        self.assertLess(max(map(self.r.hlen, self.r.keys("big*"))), 30)

    def test_a_reentrant_lock(self):
        def add(owner):
            with self.page.locked("lock", owner):
                with self.page.locked("lock", owner):
                    value = int(self.r.get("sum") or 0)
                self.r.set("sum", value + 1)

        crowd(24, add)
        self.assertEqual((self.r.get("sum"), self.r.exists("lock")), ("24", 0))

    def test_the_watchdog(self):
        with self.page.locked("lock", "me", lease_ms=3000):
            first = self.r.pexpiretime("lock")
            wait_until("it is renewed", lambda: self.r.pexpiretime("lock") > first)
            self.assertEqual(self.page.enter(["lock"], ["other", 1]), 0)
            self.r.pipeline().delete("lock").hset("lock", "next", 1).execute()
        self.assertEqual(self.r.hgetall("lock"), {"next": "1"})

    def test_redlock(self):
        servers = [self.start() for _ in range(3)]
        clients = [server.client(retry=None) for server in servers]
        clients[0].set("lock", "lapsing")
        self.assertGreater(self.page.redlock(clients, "lock", "a", HOUR_MS), time.monotonic())
        servers[0].stop()
        self.assertIsNone(self.page.redlock(clients, "lock", "b", HOUR_MS))
        self.assertEqual(clients[1].get("lock"), b"a")
        self.page.red_unlock(clients, "lock", "a")
        self.assertTrue(self.page.redlock(clients, "lock", "b", HOUR_MS))
        servers[1].stop()
        self.assertIsNone(self.page.redlock(clients, "other", "c", HOUR_MS))
        self.assertFalse(clients[2].exists("other"))

    def test_rate_limiters(self):
        for allows, slow, quick in [
            (self.page.fixed_window, HOUR_MS, 50),
            (self.page.sliding_window, HOUR_MS, 50),
            (self.page.token_bucket, 0.001, 20),
        ]:
            with self.subTest(allows.__name__):
                self.r.flushall()
                self.assertEqual(sum(crowd(40, lambda _, it=allows, at=slow: it("a", 10, at))), 10)
                wait_until("it refuses", lambda it=allows, at=quick: not it("b", 1, at))
                wait_until("it allows again", lambda it=allows, at=quick: it("b", 1, at))

    def test_a_flash_sale(self):
        self.r.set("stock:tea", 20)
        self.assertEqual([self.page.buy("tea", "ann") for _ in "12"], ["ordered", "one each"])
        outcomes = Counter(crowd(100, lambda user: self.page.buy("tea", user)))
        self.assertEqual(outcomes, {"ordered": 19, "sold out": 81})
        buyers = [order["user"] for _, order in self.r.xrange("orders")]
        self.assertCountEqual(buyers, self.r.smembers("buyers:tea"))

    def test_sessions_and_ids(self):
        token = self.page.sign_in("ann")
        self.r.expire(f"session:{token}", 1000)
        self.assertEqual((self.page.session(token), self.page.session("x")), ({"user": "ann"}, {}))
        self.assertGreater(self.r.ttl(f"session:{token}"), 1000)
        ids = set(crowd(50, lambda _: self.page.next_id(date(2030, 1, 1))))
        self.assertEqual(len(ids), 50)
        self.assertGreater(self.page.next_id(date(2030, 1, 2)), max(ids))

    def test_a_work_queue_fed_by_a_delay_queue(self):
        self.r.xgroup_create("jobs", "workers", 0, mkstream=True)
        for job, delay in [("second", -1), ("first", -2), ("far", 3600)]:
            self.page.schedule(job, int(time.time()) + delay)
        self.assertEqual(sum(crowd(8, lambda _: self.page.release(["delayed", "jobs"]))), 2)
        with self.assertRaises(ZeroDivisionError):
            self.page.work("jobs", "crashes", lambda _: 1 / 0)
        done = []
        self.page.work("jobs", "rescues", done.append, idle_ms=0)
        self.assertEqual(done, [{"job": "first"}, {"job": "second"}])
        self.assertEqual((self.r.xlen("jobs"), self.r.zrange("delayed", 0, -1)), (0, ["far"]))

    def test_leaderboards(self):
        for day, player, points in [(1, "old", 99), (8, "ann", 5), (9, "ann", 2), (9, "bob", 6)]:
            self.page.score(date(2030, 1, day), player, points)
        for days, expected in [(1, {"bob": 6, "ann": 2}), (7, {"ann": 7, "bob": 6})]:
            leaders = self.page.leaders(date(2030, 1, 9), days)
            self.assertEqual(list(map(tuple, leaders)), list(expected.items()))

    def test_common_friends(self):
        for pair in ["ac", "bc", "ad", "eb"]:
            self.page.befriend(*pair)
        self.assertEqual(self.page.common_friends("a", "b"), {"c"})

    def test_sign_in_bitmaps(self):
        for day in [1, 2, 29, 30, 31]:
            self.page.check_in("ann", date(2030, 1, day))
        found = [self.page.days_and_streak("ann", date(2030, 1, day)) for day in [2, 3, 31]]
        self.assertEqual(found, [(5, 2), (5, 0), (5, 3)])

    def test_unique_visitors(self):
        days = [date(2030, 1, 1), date(2030, 1, 2)]
        self.page.visit(days[0], *range(4000))
        self.page.visit(days[1], *range(3000, 5000))
        self.assertAlmostEqual(self.page.unique_visitors(*days), 5000, delta=125)

    def test_nearby_search(self):
        for name, north in [("far", 1), ("near", 0.02), ("nearest", 0.01)]:
            self.page.add_shop(name, 10, 50 + north)
        found = [(name, round(km, 1)) for name, km in self.page.nearby(10, 50, 5)]
        self.assertEqual(found, [("nearest", 1.1), ("near", 2.2)])
