"""A private MariaDB on loopback, or the MySQL whose server program TEST_MYSQLD names."""

import os
import shutil
import subprocess
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pymysql

from tests.servers import certificates, missing
from tests.servers.postgres import free_port

PASSWORD = "test-Secret-9"
MYSQLD = os.environ.get("TEST_MYSQLD")


class Server:
    def __init__(self, port, command, error_log):
        self.port = port
        self.command = command
        self.error_log = error_log
        self.process = None

    def start(self):
        """Run the server on its port and its data, and wait until it answers."""
        # A zone other than UTC shows any reliance on the server's.
        self.process = subprocess.Popen(self.command, env=os.environ | {"TZ": "MST7MDT"}, stderr=subprocess.DEVNULL)
        _wait_for(self, self.process)

    def stop(self):
        """Kill the server, as a crash would."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def connect(self, database=None):
        """Open a session of the application's, in UTC, that takes any date."""
        return pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            user="tester",
            password=PASSWORD,
            database=database,
            autocommit=True,
            init_command="SET time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES,ANSI_QUOTES'",
        )

    def url(self, database, user="tester", password=PASSWORD):
        return f"mysql://{user}:{password}@127.0.0.1:{self.port}/{database}"

    @contextmanager
    def database(self):
        name = f"d{uuid.uuid4().hex[:12]}"
        with self.connect() as admin:
            admin.query(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
            try:
                yield {"type": "mysql", "url": self.url(name)}
            finally:
                with self.connect() as later:  # a test may have restarted the server
                    later.query(f"DROP DATABASE {name}")


@contextmanager
def start(certified_as=None, options=(), durable=False):
    program = MYSQLD or shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        missing("MariaDB: apt-get install mariadb-server")
    with TemporaryDirectory(prefix="mysql-") as folder:
        port = free_port()
        common = _common_options(folder)
        _install(folder, common)
        command = [program, *common, *_server_options(folder, port), *options]
        if not durable:
            command += ["--innodb-flush-log-at-trx-commit=0", "--sync-binlog=0"]
        server = Server(port, command, Path(folder, "log.err"))
        if certified_as:
            server.certificates = certificates.issue(folder, certified_as)
            command += [f"--ssl-cert={server.certificates.certificate}", f"--ssl-key={server.certificates.key}"]
        try:
            server.start()
            yield server
        finally:
            server.stop()


def _common_options(folder):
    """Return the options that both the installation and the server take."""
    options = ["--no-defaults", f"--datadir={folder}/data"]
    if os.geteuid() == 0:
        options.append("--user=root")
    if not MYSQLD:
        options.append("--innodb-log-file-size=8M")
    return options


def _install(folder, options):
    """Create the data folder, and the script with which the server makes our user."""
    command = [MYSQLD, *options, "--initialize-insecure"] if MYSQLD else ["mariadb-install-db", *options]
    subprocess.run(command, check=True, capture_output=True)
    with Path(folder, "users.sql").open("w") as users:
        print("SET sql_log_bin = 0;", file=users)  # it runs at each start
        print(f"CREATE USER IF NOT EXISTS tester@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';", file=users)
        print("GRANT ALL ON *.* TO tester@'127.0.0.1' WITH GRANT OPTION;", file=users)


def _server_options(folder, port):
    options = [
        "--bind-address=127.0.0.1",
        f"--port={port}",
        f"--socket={folder}/socket",
        f"--init-file={folder}/users.sql",
        f"--log-error={folder}/log.err",
        "--skip-name-resolve",
        "--log-bin=binlog",
        "--binlog-format=ROW",
        "--binlog-row-metadata=FULL",
        "--sync-binlog=1",
    ]
    if MYSQLD:
        options += ["--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"]
    return options


def _wait_for(server, process):
    deadline = time.monotonic() + 120
    while True:
        try:
            return server.connect().close()
        except pymysql.OperationalError:
            if process.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.1)
