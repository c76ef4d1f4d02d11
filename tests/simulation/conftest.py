import pytest

from tests.simulation import trial  # noqa: F401 (it registers the stand-ins)
from tests.simulation.stand_ins import installed


@pytest.fixture
def simulation():
    with installed():
        yield
