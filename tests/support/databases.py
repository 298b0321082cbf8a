"""PostgreSQL from conda-forge, and Debian's TimescaleDB in its chroot."""

import os
import secrets
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import psycopg
import pytest

from support.servers import TOOLS, Server, tool

NOBODY = 65534
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    # The chroot has no /dev/shm.
    "dynamic_shared_memory_type": "mmap",
    "shared_buffers": "32MB",
    # Tests crash the server and never the machine.
    "fsync": "off",
}


class Postgres(Server):
    def __init__(self):
        super().__init__()
        self.settings = dict(SETTINGS)
        self.programs, self.data = tool("postgres").parent, self.folder / "data"
        self.wrapper = []
        if os.geteuid() == 0:
            self.leave_root()

    def leave_root(self):
        """PostgreSQL refuses to run as root."""
        os.chown(self.folder, NOBODY, NOBODY)
        self.wrapper = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        if not all(each.stat().st_mode & stat.S_IXOTH for each in self.programs.parents):
            # The checkout is closed to other users, and this build cannot be moved out of it.
            self.wrapper += ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
            self.wrapper += ["--securebits=+no_setuid_fixup"]

    def command(self):
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        return [
            *self.wrapper,
            self.programs / "postgres",
            "-D",
            self.data,
            f"-p{self.port}",
            *options,
        ]

    def launch(self):
        options = {"cwd": "/", "env": {"PATH": os.defpath + ":/usr/sbin"}}
        if not self.process:
            initdb = [*self.wrapper, self.programs / "initdb", self.data, "--no-sync"]
            initdb += ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"]
            done = subprocess.run(initdb, capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stderr
        super().launch(**options)

    def is_ready(self):
        try:
            return bool(query(self.dsn(), "SELECT 1"))
        except psycopg.OperationalError:
            return False

    def kill(self):
        """A crash: no checkpoint, and recovery at the next start. It takes the backends along."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()

    def dsn(self, database="postgres", port=None):
        return f"postgresql://postgres@127.0.0.1:{port or self.port}/{database}"

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        query(self.dsn(), f"CREATE DATABASE {name}")
        return self.dsn(name)


def needing_root(*values):
    """Mark a parameter whose test starts `Timescale`."""
    return pytest.param(*values, marks=pytest.mark.needs_root)


class Timescale(Postgres):
    ROOT = TOOLS / "timescale"

    def __init__(self):
        if os.geteuid() != 0 or not self.ROOT.exists():
            why = "TimescaleDB runs in a chroot: run `make tools` and the tests as root, on Debian"
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)
        super().__init__()
        self.settings |= {
            "shared_preload_libraries": "timescaledb",
            "timescaledb.max_background_workers": 0,
        }

    def leave_root(self):
        self.wrapper = ["chroot", "--userspec=postgres:postgres", self.ROOT]
        self.programs = Path("/usr/lib/postgresql/17/bin")
        self.data = Path("/tmp", self.folder.name)

    def __exit__(self, *_):
        super().__exit__()
        shutil.rmtree(self.ROOT / self.data.relative_to("/"), ignore_errors=True)


def query(dsn, statement, values=None, schema=None):
    """Run a statement, and block until it ends.

    Call it on a thread if it may need a lock that a task of the test's event loop holds. That task
    could not commit, and both would wait forever.
    """
    options = {"options": f"-c search_path={schema},public"} if schema else {}
    with psycopg.connect(dsn, autocommit=True, **options) as db:
        cursor = db.execute(statement, values)
        return cursor.fetchall() if cursor.description else None


class Watcher:
    """One connection for repeated queries, since a new one costs the server more than a query."""

    def __init__(self, dsn):
        self.dsn = dsn
        self._db = psycopg.connect(dsn, autocommit=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._db.close()

    def rows(self, statement):
        return self._db.execute(statement).fetchall()

    def count(self, table):
        """Count a table's rows. One that does not exist yet has none."""
        try:
            return self.rows(f"SELECT count(*) FROM {table}")[0][0]
        except psycopg.errors.UndefinedTable:
            return 0
