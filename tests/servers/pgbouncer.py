"""PgBouncer on loopback, in front of a private cluster."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.servers import missing
from tests.servers.postgres import PASSWORD, free_port


@contextmanager
def before(cluster, url, **settings):
    """Yield the URL that leads through a pooler to the database of `url`."""
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    if not program:
        missing("PgBouncer: apt-get install pgbouncer")
    port = free_port()
    with TemporaryDirectory(prefix="pgbouncer-") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text(f'"tester" "{PASSWORD}"\n')
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        settings |= {"auth_type": "plain", "auth_file": "users"}
        lines = ["[databases]", f"* = host=127.0.0.1 port={cluster.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        Path(folder, "ini").write_text("\n".join(lines) + "\n")
        with subprocess.Popen([program, "--quiet", "ini"], cwd=folder, user=cluster.user) as pooler:
            try:
                while not _listens(port):
                    assert pooler.poll() is None, "PgBouncer did not start"
                    time.sleep(0.01)
                yield url.replace(f":{cluster.port}/", f":{port}/")
            finally:
                pooler.kill()


def _listens(port):
    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
