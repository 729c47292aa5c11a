import sys

import pytest

from benchmarks.instance import Instance
from benchmarks.spaces import use_by_process, visit

pytestmark = pytest.mark.slow


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_more_spaces_take_no_more_file_handles_and_those_that_were_closed_still_answer(tmp_path):
    with Instance(tmp_path / "data", settings={"open_spaces": 4}) as instance:
        visit(instance, range(5))
        few = use_by_process(instance)["serve"].handles
        visit(instance, range(5, 45))
        # A write-ahead log comes and goes with each service's checkpoints.
        assert use_by_process(instance)["serve"].handles <= few + 6
        assert instance.space("space-0").state()["memories"] == 5
