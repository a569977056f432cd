"""A private MariaDB server, on a socket in a temporary folder and on no port."""

import getpass
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pymysql
import pytest

START_SECONDS = 60


def program(name):
    """The path of a program that some tests need. Without it they skip, except in CI."""
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.socket = str(folder / "socket")

    def connect(self, database=None, **options):
        options = {"charset": "utf8mb4", "autocommit": True} | options
        return pymysql.connect(unix_socket=self.socket, user="root", database=database, **options)

    def run(self, tool, *arguments, **options):
        """Run `mariadb` or `mariadb-dump` against this server, and return its output as bytes."""
        command = [program(tool), "--no-defaults", f"--socket={self.socket}", "--user=root"]
        done = subprocess.run([*command, *arguments], capture_output=True, **options)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout


@contextmanager
def started():
    daemon, install = program("mariadbd"), program("mariadb-install-db")
    with tempfile.TemporaryDirectory(prefix="mariadb") as name:
        server = Server(Path(name))
        options = [
            "--no-defaults",
            f"--datadir={name}/data",
            f"--user={getpass.getuser()}",
            "--innodb-log-file-size=8M",
            "--innodb-flush-log-at-trx-commit=0",
        ]
        setup = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run([install, *options, *setup], check=True, capture_output=True)
        serving = [f"--socket={server.socket}", "--skip-networking", f"--log-error={name}/log"]
        process = subprocess.Popen([daemon, *options, *serving], stderr=subprocess.DEVNULL)
        try:
            _wait_for(server, process)
            yield server
        finally:
            process.kill()
            process.wait()


def _wait_for(server, process):
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            return server.connect().close()
        except pymysql.OperationalError:
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"MariaDB did not start:\n{(server.folder / 'log').read_text()}")
            time.sleep(0.1)
