import pytest

from tests.databases.log.followed import Followed


@pytest.fixture
def shop(replica):
    return Followed(replica)
