import pytest

from tests.files.helpers import Bench


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
