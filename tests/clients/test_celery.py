"""A Celery worker, with slotwise as its broker and its result backend."""

import os
import subprocess
import sys
import time
import unittest
from pathlib import Path
from unittest import mock

from celery import chain, chord, group
from celery_app import add, app, flaky, total
from server import PATIENCE_SECONDS, background, running, wait_until


class Celery(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        server = cls.enterClassContext(running())
        urls = {"CELERY_BROKER_URL": f"{server.url}/0", "CELERY_RESULT_BACKEND": f"{server.url}/1"}
        cls.enterClassContext(mock.patch.dict(os.environ, urls))
        command = [sys.executable, "-B", "-Wignore", "-m", "celery", "-A", "celery_app", "worker"]
        command += ["--concurrency=2", "--hostname=worker@test", "--loglevel=critical"]
        options = {"cwd": Path(__file__).parent, "stdout": subprocess.DEVNULL}
        worker = cls.enterClassContext(background(command, **options))
        # It must end its children itself.
        cls.addClassCleanup(worker.wait, PATIENCE_SECONDS)
        cls.addClassCleanup(worker.terminate)
        cls.addClassCleanup(app.close)

    def outcome(self, work, **options):
        return work.apply_async(**options).get(PATIENCE_SECONDS)

    def test_groups_chains_and_chords_give_their_results(self):
        doubles = group(add.s(n, n) for n in range(50))
        self.assertEqual(self.outcome(doubles), list(range(0, 100, 2)))
        self.assertEqual(self.outcome(chain(add.s(1, 2), add.s(3), add.s(4))), 10)
        self.assertEqual(self.outcome(chord((add.s(n, 1) for n in range(20)), total.s())), 210)

    def test_a_task_is_delayed_retried_or_failed(self):
        started = time.monotonic()
        self.assertEqual(self.outcome(add.s(1, 1), countdown=0.5, priority=6), 2)
        self.assertGreaterEqual(time.monotonic() - started, 0.5)
        self.assertEqual(self.outcome(flaky.s(2)), 2)
        with self.assertRaisesRegex(ValueError, "not yet"):
            self.outcome(flaky.s(9))

    def test_remote_control_reaches_the_worker(self):
        answers = wait_until("it answers", lambda: app.control.ping(["worker@test"]))
        self.assertEqual(answers, [{"worker@test": {"ok": "pong"}}])
