import zlib
from contextlib import closing

import pytest

from tests.support.faults.rig import Rig, warm_nursery


@pytest.fixture(scope="module")
def nursery(kafka, tmp_path_factory):
    with warm_nursery(kafka, tmp_path_factory.mktemp("warm")) as warm:
        yield warm


@pytest.fixture
def rig(kafka, nursery, tmp_path, request):
    seed = zlib.crc32(request.node.name.encode())
    with closing(Rig(kafka, nursery, tmp_path, seed)) as made:
        yield made
