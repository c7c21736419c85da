"""Which checks are made, in which order, and what each builds on."""

from datetime import timedelta

from incremental_assets.cli.doctor import connections, grants, pipeline_file, sessions, sources, trial, values
from incremental_assets.cli.doctor.checks import Outcome
from incremental_assets.cli.doctor.engines import engine_of
from incremental_assets.cli.doctor.examination import Examination
from incremental_assets.cli.doctor.scratch import Scratch, cleanup, scratch_name
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.sources import source_of
from incremental_assets.state.session import Session

_PATIENCE = timedelta(seconds=5)  # with a run that holds the whole warehouse


def examine(examination: Examination, file: pipeline_file.PipelineFile) -> None:
    """Check a pipeline's file, its warehouse and its sources."""
    examination.of("pipeline", file).make(pipeline_file.declaration)
    if file.pipeline is None:
        return
    name, patience = scratch_name(), min(file.pipeline.lock_timeout, _PATIENCE)
    with (
        engine_of(file.pipeline.warehouse).without_creating(file.pipeline, name) as pipeline,
        Session(pipeline, "doctor", patience) as session,
    ):
        login = _warehouse(examination.of("warehouse", session), session)
        session.close()  # DuckDB admits one session at a time
        with temporary_folder() as folder, Scratch(trial.declare(pipeline, folder), pipeline, name) as scratch:
            _trials(examination.of("warehouse", scratch, writes=True), scratch, login)
        _sources(examination, session, login)


def _warehouse(exam: Examination, session: Session) -> Outcome | None:
    """What can be learned by reading. Returns the login's outcome."""
    login = exam.make(connections.login)
    for check in (connections.clock, *engine_of(session.declaration.warehouse).as_warehouse, connections.state):
        exam.make(check, [login])
    return login


def _trials(exam: Examination, scratch: Scratch, login: Outcome | None) -> None:
    """What has to be tried, on scratch objects."""
    engine = engine_of(scratch.declaration.warehouse)
    try:
        tables = exam.make(grants.grants, [login])
        work = exam.make(grants.work_tables, [login])
        for check in (values.bulk_load, values.doubles, values.casts):
            exam.make(check, [login, work])
        exam.make(values.hashes, [login])
        load = exam.make(trial.load, [login, tables, work])
        increment = exam.make(trial.increment, [login, load])
        for check in (trial.history, trial.rebuild):
            exam.make(check, [login, increment])
        for check in (sessions.polling, *engine.trials):
            exam.make(check, [login, tables])
        if not engine.one_session:
            exam.make(sessions.open_transaction, [login, tables])
        exam.make(sessions.lock, [login, tables])
        exam.make(cleanup, [login])
    except BaseException:  # such as Ctrl-C, which may also come during the cleanup
        exam.make(cleanup, [login])
        raise


def _sources(examination: Examination, session: Session, warehouse: Outcome | None) -> None:
    """Each source database, and then each Bronze table's source."""
    pipeline, logins = session.declaration, dict[str | None, Outcome | None]({None: warehouse})
    for name, settings in pipeline.connections.items():
        exam = examination.of(f"connections.{name}", session, name)
        logins[name] = exam.make(connections.login)
        for check in (connections.clock, *engine_of(settings).as_source, sources.late_commits, sources.new_tables):
            exam.make(check, [logins[name]])
    if sources.windows_on(pipeline, None):
        exam = examination.of("warehouse as a source", session, None)
        engine = engine_of(pipeline.warehouse)
        for check in (*engine.as_source, sources.late_commits):
            if check not in engine.as_warehouse:
                exam.make(check, [warehouse])
    for name in pipeline.bronze:
        source = source_of(pipeline, name)
        exam, before = examination.of(str(source.key), session, source), None
        for check, needed in sources.checks_of(source):
            before = exam.make(check, [*(logins[connection] for connection in needed), before])
