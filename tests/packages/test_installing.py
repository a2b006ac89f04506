"""Each way to install gives a server that works."""

import os
import shlex
import socket
import unittest
from unittest import mock

from installed import PATIENCE, PROGRAM, TRIAL, Trial


class Installing(Trial):
    def test_by_cargo(self):
        self.start(PROGRAM, "--port", self.port)
        self.assert_serves_the_benchmark()

    def test_from_the_tarball(self):
        self.output("tar", "-xf", *TRIAL.glob("*.tar.gz"), "--strip-components=1")
        self.start(self.home / "bin/slotwise", "config/slotwise.conf", "--port", self.port)
        self.assert_serves_the_benchmark()

    def test_from_the_deb_as_its_unit_starts_it(self):
        self.output("dpkg-deb", "-x", *TRIAL.glob("*.deb"), self.home)
        settings = (self.home / "etc/slotwise/slotwise.conf").read_text()
        self.assertIn("\ndir /var/lib/slotwise\n", settings)
        unit = (self.home / "lib/systemd/system/slotwise.service").read_text()
        words = shlex.split(unit.split("\nExecStart=")[1].splitlines()[0])
        command = [f"{self.home}{word}" if word.startswith("/") else word for word in words]

        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind(str(self.home / "notify"))
        manager.settimeout(PATIENCE)
        with mock.patch.dict(os.environ, NOTIFY_SOCKET=manager.getsockname()):
            server = self.start(*command, "--port", self.port, "--dir", self.home)
        while b"READY=1" not in manager.recv(4096):
            pass
        self.assert_serves_the_benchmark()
        server.terminate()
        self.assertEqual(server.wait(PATIENCE), 0)
        self.assertTrue((self.home / "dump.rdb").exists())

    @unittest.skipUnless(os.geteuid() == 0, "only root can give files away")
    def test_dpkg_makes_the_user_and_keeps_settings_and_data(self):
        for directory in ["etc", "var/lib/dpkg/info", "var/lib/dpkg/updates"]:
            (self.home / directory).mkdir(parents=True)
        for file in ["etc/passwd", "etc/group", "var/lib/dpkg/status"]:
            (self.home / file).touch()
        dpkg = ["dpkg", f"--root={self.home}", "--log=dpkg.log", "--force-depends"]
        dpkg.append("--force-script-chrootless")
        self.output(*dpkg, "--install", *TRIAL.glob("*.deb"))

        name, _, user, *_ = (self.home / "etc/passwd").read_text().split(":")
        self.assertEqual(name, "slotwise")
        settings, data = self.home / "etc/slotwise/slotwise.conf", self.home / "var/lib/slotwise"
        for path in [settings, settings.parent, data]:
            self.assertEqual((path.stat().st_uid, path.stat().st_mode & 0o007), (int(user), 0))

        settings.write_text("maxmemory 1gb\n")
        (data / "dump.rdb").touch()
        self.output(*dpkg, "--install", *TRIAL.glob("*.deb"))
        self.assertEqual(settings.read_text(), "maxmemory 1gb\n")
        self.output(*dpkg, "--purge", "slotwise")
        self.assertFalse(settings.exists() or (self.home / "usr/bin/slotwise").exists())
        self.assertTrue((data / "dump.rdb").exists())
