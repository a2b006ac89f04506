"""django-redis as Django's cache and session store."""

import unittest
from concurrent.futures import ThreadPoolExecutor

import django.conf
from django.contrib.sessions.backends.cache import SessionStore
from django.core.cache import cache
from django.http import HttpResponse
from django.test import RequestFactory
from django.views.decorators.cache import cache_page
from server import running, wait_until


class Django(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        url = cls.enterClassContext(running()).url
        backend = {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": f"{url}/1"}
        django.conf.settings.configure(
            CACHES={"default": backend}, SECRET_KEY="test", ALLOWED_HOSTS=["*"]
        )
        django.setup()

    def setUp(self):
        cache.clear()

    def test_values_are_stored_found_and_expired(self):
        users = {f"user:{n}": {"id": n, "tags": {"a"}} for n in range(100)}
        cache.set_many(users, timeout=1000)
        self.assertEqual(cache.get_many([*users, "missing"]), users)
        self.assertFalse(cache.add("user:1", "other"))
        self.assertEqual(cache.incr_version("user:1"), 2)
        self.assertEqual(cache.get("user:1", version=2), users["user:1"])
        self.assertTrue(cache.persist("user:2"))
        self.assertIsNone(cache.ttl("user:2"))
        cache.pexpire("user:3", 10)
        wait_until("it has expired", lambda: "user:3" not in cache)
        self.assertEqual(cache.delete_pattern("user:*"), 98)
        self.assertEqual(cache.keys("*"), [])

    def test_counters_and_locks_hold_among_threads(self):
        cache.set_many({"atomic": 0, "locked": 0})

        def count(_):
            cache.incr("atomic")
            with cache.lock("lock", sleep=0.001):
                cache.set("locked", cache.get("locked") + 1)

        with ThreadPoolExecutor(6) as pool:
            list(pool.map(count, range(60)))
        self.assertEqual(cache.get_many(["atomic", "locked"]), {"atomic": 60, "locked": 60})
        with self.assertRaises(ValueError):
            cache.incr("missing")

    def test_a_page_is_made_once(self):
        pages = iter(["first", "second"])
        view = cache_page(1000)(lambda _: HttpResponse(next(pages)))
        bodies = [view(RequestFactory().get(path)).content for path in ["/a", "/a", "/b"]]
        self.assertEqual(bodies, [b"first", b"first", b"second"])

    def test_a_session_keeps_its_data_under_a_new_key(self):
        session = SessionStore()
        session["cart"] = [1, 2]
        session.save()
        old_key = session.session_key
        session.cycle_key()
        self.assertEqual(SessionStore(session.session_key)["cart"], [1, 2])
        self.assertFalse(session.exists(old_key))
