"""A private PostgreSQL cluster on loopback."""

import os
import shutil
import socket
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from tests.servers import certificates, missing

PASSWORD = "test-Secret-7"


def programs():
    """Return the folder of the server's programs. Debian's 15 is preferred, as the oldest that we support."""
    debian = [path for path in sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) if path.parts[-3] >= "15"]
    found = debian[0] if debian else shutil.which("initdb")
    if not found:
        missing("PostgreSQL: apt-get install postgresql-15")
    return Path(found).resolve().parent


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Cluster:
    def __init__(self, folder, *, durable=False):
        self.folder = Path(folder)
        self.port = free_port()
        self.durable = durable
        self.user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
        if self.user:
            programs()  # without PostgreSQL there is no such user, so skip first
            shutil.chown(folder, self.user)

    def call(self, program, *arguments):
        command = [programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, user=self.user, cwd=self.folder, stdout=subprocess.DEVNULL)

    def create(self):
        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "password").chmod(0o644)
        self.call("initdb", "-U", "tester", "-A", "password", "--pwfile=password", "-E", "UTF8", "--locale=C", "-N")

    def certify(self, host):
        """Have the server offer TLS once it starts, with a certificate for `host`."""
        self.certificates = certificates.issue(self.folder, host)
        if self.user:
            shutil.chown(self.certificates.key, self.user)
        with (self.folder / "data/postgresql.conf").open("a") as settings:
            print("ssl = on", file=settings)
            print(f"ssl_cert_file = '{self.certificates.certificate}'", file=settings)
            print(f"ssl_key_file = '{self.certificates.key}'", file=settings)

    def start(self):
        # A zone other than UTC shows any reliance on the server's.
        settings = "listen_addresses=127.0.0.1 unix_socket_directories='' timezone=America/Denver"
        settings += " max_prepared_transactions=2 wal_level=logical wal_retrieve_retry_interval=100ms"
        settings += " max_replication_slots=40 wal_writer_delay=20ms"
        if not self.durable:
            settings += " fsync=off synchronous_commit=off full_page_writes=off"
        options = " ".join([f"-p {self.port}", *(f"-c {setting}" for setting in settings.split())])
        self.call("pg_ctl", "-w", "-l", self.folder / "log", "-o", options, "start")

    def stop(self):
        self.call("pg_ctl", "-w", "-m", "immediate", "stop")

    def url(self, database="postgres", user="tester", password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"

    @contextmanager
    def standby(self):
        with TemporaryDirectory(prefix="standby-") as folder:
            standby = Cluster(folder)
            standby.call("pg_basebackup", "-d", self.url(), "--write-recovery-conf", "-c", "fast", "--no-sync")
            standby.start()
            try:
                yield standby
            finally:
                standby.stop()

    @contextmanager
    def database(self):
        name = f"d{uuid.uuid4().hex[:12]}"
        with psycopg.connect(self.url(), autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
        try:
            yield {"type": "postgres", "url": self.url(name)}
        finally:
            with psycopg.connect(self.url(), autocommit=True) as admin:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def start(durable=False, parent=None, certified_as=None):
    with TemporaryDirectory(prefix="postgres-", dir=parent) as folder:
        cluster = Cluster(folder, durable=durable)
        cluster.create()
        if certified_as:
            cluster.certify(certified_as)
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.stop()
