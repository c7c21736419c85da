"""Which checks are made, in which order, and what each builds on."""

from datetime import timedelta

from incremental_assets.cli.doctor import connections, grants, logs, pipeline_file, sessions, sources, trial, values
from incremental_assets.cli.doctor.checks import Outcome
from incremental_assets.cli.doctor.engines import engine_of
from incremental_assets.cli.doctor.examination import Examination
from incremental_assets.cli.doctor.scratch import Scratch, cleanup, scratch_name
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.declaration import Declaration
from incremental_assets.sources import source_of
from incremental_assets.state.session import Session

_PATIENCE = timedelta(seconds=5)  # with a run that holds the whole warehouse

# The outcome of each login, by the connection's name. The warehouse's is under None, as in `Session.reader`.
_Logins = dict[str | None, Outcome | None]


def examine(examination: Examination, file: pipeline_file.PipelineFile) -> None:
    """Check a pipeline's file, its warehouse and its sources."""
    examination.of("pipeline", file).make(pipeline_file.declaration)
    if file.pipeline is None:
        return
    name = scratch_name()
    patience = min(file.pipeline.lock_timeout, _PATIENCE)
    with (
        engine_of(file.pipeline.warehouse).without_creating(file.pipeline, name) as pipeline,
        Session(pipeline, "doctor", patience) as session,
    ):
        login = _warehouse(examination.of("warehouse", session), session)
        session.close()  # DuckDB admits one session at a time
        with temporary_folder() as folder, Scratch(trial.declare(pipeline, folder), pipeline, name) as scratch:
            _trials(examination.of("warehouse", scratch, writes=True), scratch, login)
        logins = _source_databases(examination, session, login)
        _logs(examination, session, logins, declared=file.pipeline)
        _sources(examination, session, logins)


def _warehouse(examination: Examination, session: Session) -> Outcome | None:
    """Make the warehouse's checks that only read, and return the outcome of its login."""
    engine = engine_of(session.declaration.warehouse)
    login = examination.make(connections.login)
    _tls(examination, login)
    for check in (connections.clock, *engine.as_warehouse, connections.state):
        examination.make(check, after=[login])
    return login


def _tls(examination: Examination, login: Outcome | None) -> None:
    """Check how a server is verified. Only a login shows whether that applies, and a failed one says why itself."""
    if login and login.finding.holds:
        examination.make(connections.tls)


def _trials(examination: Examination, scratch: Scratch, login: Outcome | None) -> None:
    """Make the warehouse's checks that write, on scratch objects, and remove those."""
    engine = engine_of(scratch.declaration.warehouse)
    try:
        tables = examination.make(grants.grants, after=[login])
        work_tables = examination.make(grants.work_tables, after=[login])
        for check in (values.bulk_load, values.doubles, values.casts):
            examination.make(check, after=[login, work_tables])
        examination.make(values.hashes, after=[login])
        load = examination.make(trial.load, after=[login, tables, work_tables])
        increment = examination.make(trial.increment, after=[login, load])
        for check in (trial.history, trial.rebuild):
            examination.make(check, after=[login, increment])
        for check in (sessions.polling, *engine.trials):
            examination.make(check, after=[login, tables])
        if not engine.one_session:
            examination.make(sessions.open_transaction, after=[login, tables])
        examination.make(sessions.lock, after=[login, tables])
        examination.make(cleanup, after=[login])
    except BaseException:  # such as Ctrl-C, which may also come during the cleanup
        examination.make(cleanup, after=[login])
        raise


def _source_databases(examination: Examination, session: Session, warehouse_login: Outcome | None) -> _Logins:
    """Check each database that is read from, and return the outcomes of all the logins."""
    pipeline = session.declaration
    logins: _Logins = {None: warehouse_login}
    for name, settings in pipeline.connections.items():
        of_connection = examination.of(f"connections.{name}", session, name)
        logins[name] = of_connection.make(connections.login)
        _tls(of_connection, logins[name])
        for check in (connections.clock, *engine_of(settings).as_source, sources.late_commits, sources.new_tables):
            of_connection.make(check, after=[logins[name]])
    if sources.read_by_cursor(pipeline, connection=None):
        of_warehouse = examination.of("warehouse as a source", session, None)
        engine = engine_of(pipeline.warehouse)
        for check in (*engine.as_source, sources.late_commits):
            if check not in engine.as_warehouse:
                of_warehouse.make(check, after=[warehouse_login])
    return logins


def _logs(examination: Examination, session: Session, logins: _Logins, *, declared: Declaration) -> None:
    """Check each log that is followed, and look for slots that are not."""
    for name in declared.connections:
        of_log = examination.of(f"connections.{name}", session, name, declared)
        login = logins[name]
        if declared.following(name):
            log = of_log.make(logs.log, after=[login])
            of_log.make(logs.logged_tables, after=[login, logins[None]])
            of_log.make(logs.log_retention, after=[login, log])
        if login and login.finding.holds:
            of_log.make(logs.other_slots)


def _sources(examination: Examination, session: Session, logins: _Logins) -> None:
    """Check each Bronze table's source. Each of its checks builds on the one before."""
    for name in session.declaration.bronze:
        source = source_of(session.declaration, name)
        of_source = examination.of(str(source.key), session, source)
        previous = None
        for step in sources.checks_of(source):
            needed = []
            if step.reads_source_database:
                needed.append(logins[source.settings.connection_name()])
            if step.reads_warehouse:
                needed.append(logins[None])
            previous = of_source.make(step.check, after=[*needed, previous])
