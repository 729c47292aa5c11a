import sys

import pytest

from benchmarks.instance import COMMAND, Instance
from benchmarks.spaces import use_by_process, visit
from orbitwell_common.domain.ids import PARTITIONS, partition_of
from orbitwell_common.messages.base import STORES

pytestmark = pytest.mark.slow


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_open_files_grow_with_partitions_and_not_with_spaces_and_closed_spaces_still_answer(tmp_path):
    one_in_each = {partition_of(f"space-{number}"): number for number in range(1000)}
    assert len(one_in_each) == PARTITIONS
    as_on_a_mac = ["sh", "-c", 'ulimit -Sn 256 && exec "$@"', "sh", *COMMAND]
    with Instance(tmp_path / "data", settings={"open_spaces": 1}, command=as_on_a_mac) as instance:
        visit(instance, one_in_each.values())
        few = use_by_process(instance)["serve"].handles
        visit(instance, range(40))
        # A write-ahead log comes and goes with each service's checkpoints, and the last space's files come late.
        assert use_by_process(instance)["serve"].handles <= few + 3 * len(STORES)
        assert instance.space("space-0").state()["memories"] == 5
        assert "projection not saved" not in instance.output.read_text()
