import pytest

from tests.cluster.desk import fresh_desk


@pytest.fixture
def desk(request):
    """A fresh cluster: cp1 to cp3 and the spare cp4, unless the test has a `lab` marker."""
    marker = request.node.get_closest_marker("lab")
    with fresh_desk(**(marker.kwargs if marker else {})) as desk:
        yield desk
