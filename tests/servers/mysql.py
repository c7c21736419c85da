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
    def __init__(self, port):
        self.port = port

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
                admin.query(f"DROP DATABASE {name}")


@contextmanager
def start(certified_as=None, options=()):
    program = MYSQLD or shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        missing("MariaDB: apt-get install mariadb-server")
    with TemporaryDirectory(prefix="mysql-") as folder:
        server = Server(free_port())
        common = _common_options(folder)
        _install(folder, common)
        command = [program, *common, *_server_options(folder, server.port), *options]
        if certified_as:
            server.certificates = certificates.issue(folder, certified_as)
            command += [f"--ssl-cert={server.certificates.certificate}", f"--ssl-key={server.certificates.key}"]
        # A zone other than UTC shows any reliance on the server's.
        with subprocess.Popen(command, env=os.environ | {"TZ": "MST7MDT"}, stderr=subprocess.DEVNULL) as process:
            try:
                _wait_for(server, process)
                yield server
            finally:
                process.kill()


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
        print(f"CREATE USER tester@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';", file=users)
        print("GRANT ALL ON *.* TO tester@'127.0.0.1' WITH GRANT OPTION;", file=users)


def _server_options(folder, port):
    options = [
        "--bind-address=127.0.0.1",
        f"--port={port}",
        f"--socket={folder}/socket",
        f"--init-file={folder}/users.sql",
        f"--log-error={folder}/log",
        "--skip-name-resolve",
        "--innodb-flush-log-at-trx-commit=0",
    ]
    if MYSQLD:
        options += ["--mysqlx=OFF", "--skip-log-bin"]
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
