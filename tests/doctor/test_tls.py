"""A server that is not local is verified, by a run and by `doctor`. Every name here leads to a server on loopback."""

import shutil
import socket
import ssl
from contextlib import closing
from importlib import import_module

import pytest

from incremental_assets import MySQL, Oracle, Postgres
from incremental_assets.core.errors import AccessDenied
from incremental_assets.engines import connect_reader
from incremental_assets.engines.postgres.login import prepare
from incremental_assets.engines.tls import is_local
from tests.servers import certificates, listeners
from tests.site import Site

NAME = "db.test"
OTHER_NAME = "other.test"
VARIABLES = ("PGSSLMODE", "PGSSLROOTCERT", "PGSERVICE", "PGHOST", "PGHOSTADDR", "SSL_CERT_FILE")
# What each engine's URL says to name a CA, to check no name, to verify nothing, and to do without TLS.
OPTIONS = {
    "postgres": ("sslrootcert=ca.pem", "sslmode=verify-ca", "sslmode=require", "sslmode=disable"),
    "mysql": ("ssl_ca=ca.pem", "ssl_mode=verify_ca", "ssl_mode=required", "ssl_mode=disabled"),
}


@pytest.fixture(scope="module", params=[pytest.param(kind, marks=pytest.mark.needs(kind)) for kind in OPTIONS])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def certified(kind):
    with import_module(f"tests.servers.{kind}").start(certified_as=NAME) as server:
        yield server


@pytest.fixture(autouse=True)
def private_names(monkeypatch, tmp_path):
    """Resolve the two names to loopback, and keep the user's own settings out."""
    resolve = socket.getaddrinfo

    def to_loopback(host, *arguments, **options):
        assert host in (NAME, OTHER_NAME, "127.0.0.1")
        return resolve("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", to_loopback)
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in VARIABLES:
        monkeypatch.delenv(variable, raising=False)


def url(kind, server, host, *options):
    address = server.url(kind).replace("127.0.0.1", host)  # each has a database of its own name
    return f"{address}?{'&'.join(options)}" if options else address


@pytest.fixture
def verifies(kind, certified, tmp_path):
    """Log in, and return whether that has verified the server."""
    shutil.copy(certified.certificates.ca, tmp_path)

    def log_in(host, *options, server=certified):
        settings = {"postgres": Postgres, "mysql": MySQL}[kind](url=url(kind, server, host, *options))
        with closing(connect_reader(settings, tmp_path)) as reader:
            assert reader.row("SELECT 1") == (1,)
            return reader.verifies_server

    return log_in


def test_a_certificate_must_be_from_a_known_ca_and_for_the_name(kind, verifies):
    ca, any_name, unverified, _ = OPTIONS[kind]
    for login in [(NAME,), (OTHER_NAME, ca)]:
        with pytest.raises(AccessDenied, match=f"Name the file of the CA that signed it, with `{ca}`"):
            verifies(*login)
    assert verifies(NAME, ca) is True
    assert verifies(OTHER_NAME, ca, any_name) is False
    assert verifies(OTHER_NAME, unverified) is False
    assert verifies("127.0.0.1") is None


def test_the_systems_cas_are_trusted(kind, verifies, certified, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certified.certificates.ca))
    assert verifies(NAME) is True
    if kind == "postgres":
        assert verifies(NAME, "sslrootcert=system") is True
    with pytest.raises(AccessDenied, match="certificate for its name"):
        verifies(OTHER_NAME)


def test_a_certificate_need_not_meet_the_strict_rules_of_later_pythons(kind, verifies, monkeypatch):
    create = ssl.create_default_context

    def as_in_python_3_13(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT  # which this CA fails, as does the one that MySQL makes
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    assert verifies(NAME, OPTIONS[kind][0]) is True


@pytest.mark.parametrize("kind", [pytest.param("postgres", marks=pytest.mark.needs("postgres"))], indirect=True)
def test_a_warehouse_is_verified_too(kind, certified, tmp_path, monkeypatch):
    site = Site({"type": kind, "url": url(kind, certified, NAME)}, tmp_path)
    site.deliver("id,v", "1,a")
    site.fails(AccessDenied, "PGSSLROOTCERT")
    monkeypatch.setenv("PGSSLROOTCERT", str(certified.certificates.ca))
    assert site.run().inserted_rows == 1
    with site.session() as session, closing(session.db.another()) as other:
        assert other.row("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == (True,)
    site.config["warehouse"]["url"] = url(kind, certified, OTHER_NAME)
    site.fails(AccessDenied, "does not match host name")


def test_a_server_without_tls_must_be_asked_for(kind, verifies, servers):
    *_, without_tls = OPTIONS[kind]
    with pytest.raises(AccessDenied, match=without_tls):
        verifies(NAME, server=servers(kind))
    assert verifies(NAME, without_tls, server=servers(kind)) is False


def test_doctor_agrees(kind, certified, doctor, tmp_path):
    ca, _, unverified, _ = OPTIONS[kind]
    shutil.copy(certified.certificates.ca, tmp_path)
    site = Site({"type": "duckdb"}, tmp_path)
    logins = {"unknown": (NAME,), "known": (NAME, ca), "unverified": (NAME, unverified), "local": ("127.0.0.1",)}
    site.config["connections"] = {
        name: {"type": kind, "url": url(kind, certified, *login)} for name, login in logins.items()
    }
    findings = doctor(site, trials=False)
    assert findings["connections.unknown: login"]["status"] == "FAIL"
    assert "Name the file of the CA" in findings.says("connections.unknown: login")
    statuses = {name: found["status"] for name, found in findings.items() if name.endswith("tls")}
    assert statuses == {"connections.known: tls": "PASS", "connections.unverified: tls": "WARN"}


@pytest.mark.needs("postgres")
def test_libpqs_variables_and_services_have_their_say(servers, tmp_path, monkeypatch):
    server = servers("postgres")

    def address(url):
        with closing(connect_reader(Postgres(url=url), tmp_path)) as reader:
            return reader.address()

    several = server.url().replace(f"127.0.0.1:{server.port}", f"127.0.0.1:{server.port},{NAME}:{server.port}")
    login = f"port={server.port} user=tester password={import_module('tests.servers.postgres').PASSWORD}"
    services = tmp_path / "services"
    services.write_text(
        f"[strict]\nhost={NAME}\n[lax]\nhost={NAME}\nsslmode=disable\n"
        f"[indented]\nuser=tester\n  host={NAME}\n[repeated]\nhost={NAME}\nhost=localhost\n"
    )
    monkeypatch.setenv("PGSERVICEFILE", str(services))
    monkeypatch.setenv("PGHOSTADDR", "127.0.0.1")  # libpq resolves a service's host by itself
    for service in ("strict", "indented", "repeated"):
        with pytest.raises(AccessDenied, match="sslmode=disable"):
            address(f"service={service} dbname=postgres {login}")
    assert address(f"service=lax dbname=postgres {login}") == f"{NAME}:{server.port}/postgres"

    monkeypatch.delenv("PGHOSTADDR")
    with pytest.raises(AccessDenied, match="sslmode=disable"):
        address(several)
    monkeypatch.setenv("PGSSLMODE", "prefer")
    assert address(several) == f"127.0.0.1,{NAME}:{server.port},{server.port}/postgres"


def test_a_service_that_only_libpq_can_find_is_not_taken_for_local(tmp_path):
    assert prepare({"url": "service=elsewhere"}, tmp_path).verifies_server is True
    assert prepare({"url": "service=elsewhere host=localhost"}, tmp_path).verifies_server is None


@pytest.mark.needs("oracle")
def test_an_oracle_dsn_without_a_protocol_means_verified_tls(servers, tmp_path, monkeypatch):
    if servers("oracle").real:
        pytest.skip("needs the stand-in, on loopback")

    def log_in(dsn, **settings):
        with closing(connect_reader(Oracle(**database | {"dsn": dsn}, **settings), tmp_path)) as reader:
            assert reader.count("dual") == 1
            return reader.verifies_server, reader.address()

    files = certificates.issue(tmp_path, NAME)
    with servers("oracle").database() as database:
        plain = int(database["dsn"].partition(":")[2].partition("/")[0])
        with listeners.tls_before(plain, files) as secure, listeners.hanging_up() as without_tls:
            for dsn in (f"{NAME}:{secure}/XE", f"tcps://{NAME}:{secure}/XE"):
                with pytest.raises(AccessDenied, match=r"(?s)CERTIFICATE_VERIFY_FAILED.*Name the file of the CA"):
                    log_in(dsn)
            with pytest.raises(AccessDenied, match=r"(?s)offers no TLS.*`tcp://`"):
                log_in(f"{NAME}:{without_tls}/XE")
            shutil.copy(files.ca, tmp_path / "ewallet.pem")
            assert log_in(f"{NAME}:{secure}/XE", wallet_location=".")[0] is True
            monkeypatch.setenv("SSL_CERT_FILE", str(files.ca))
            assert log_in(f"{NAME}:{secure}/XE")[0] is True
            with pytest.raises(AccessDenied, match="certificate for its name"):
                log_in(f"{OTHER_NAME}:{secure}/XE")
            assert log_in(f"{OTHER_NAME}:{secure}/XE?ssl_server_dn_match=off")[0] is False

        assert log_in(f"tcp://{NAME}:{plain}/XE") == (False, f"{NAME}:{plain}/xe")
        address = f"(ADDRESS=(PROTOCOL=TCP)(HOST={NAME})(PORT={plain}))"
        (tmp_path / "tnsnames.ora").write_text(f"erp = (DESCRIPTION={address}(CONNECT_DATA=(SERVICE_NAME=XE)))\n")
        assert log_in("erp", config_dir=".")[0] is False
        assert log_in(database["dsn"])[0] is None


def test_only_this_machines_own_spellings_are_local():
    assert all(map(is_local, ["", "localhost", "127.0.0.1", "127.8.0.1", "::1", "/run/postgresql", "@abstract"]))
    assert not any(map(is_local, [NAME, "localhost.test", "127.0.0.1.test", "192.0.2.1", "2001:db8::1"]))
