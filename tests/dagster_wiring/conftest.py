import pytest

pytest.register_assert_rewrite("tests.dagster_wiring.deployment")


@pytest.fixture
def dagster(site):
    """The site's definitions, on a throwaway instance."""
    from dagster import DagsterInstance

    from tests.dagster_wiring.deployment import Deployment

    with DagsterInstance.ephemeral() as instance:
        yield Deployment(site, instance)


@pytest.fixture
def stored_dagster(site):
    """The same on an instance with files, which is slower. A schedule can reach no other kind."""
    from dagster import instance_for_test

    from tests.dagster_wiring.deployment import Deployment

    with instance_for_test({"telemetry": {"enabled": False}}) as instance:
        yield Deployment(site, instance)


@pytest.fixture
def clock(monkeypatch):
    """The sensor's clock, which a test can put forward."""
    from tests.dagster_wiring.deployment import Clock

    clock = Clock()
    monkeypatch.setattr("incremental_assets.sensing.tick.time", clock)
    monkeypatch.setattr("incremental_assets.sources.files.discovery.time", clock)
    monkeypatch.setattr("incremental_assets.wiring.display.time", clock)
    return clock
