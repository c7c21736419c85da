import pytest

from tests.releases.projects import restored_project


@pytest.fixture
def pipeline(version, warehouse, tmp_path):
    """The pipeline of the format `version`, on the warehouse that its release filled."""
    with restored_project(version, tmp_path, warehouse) as restored:
        yield restored
