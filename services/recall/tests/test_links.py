from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from orbitwell_common.domain.records import Relation
from orbitwell_common.runtime.tables import Table
from orbitwell_recall.projection.links import Links

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def superseding(new, old):
    return Relation(id=f"{new} {old}", source=str(new), target=str(old), type="supersedes", created=NOW)


def test_a_chain_is_walked_once_however_many_of_its_members_are_asked_about():
    looks = []
    links = Links(Table(superseding(n + 1, n) for n in range(2000)), lambda id: looks.append(id) or True)
    assert [links.successor(str(n)) for n in range(2001)] == [*map(str, range(1, 2001)), None]
    assert len(looks) <= 2 * 2000


@given(st.dictionaries(st.integers(0, 7), st.integers(0, 7)), st.sets(st.integers(0, 7)), st.permutations(range(8)))
def test_successors_are_those_of_a_plain_walk(newer, forgotten, order):
    links = Links(Table(superseding(new, old) for old, new in newer.items()), lambda id: int(id) not in forgotten)
    for start in order:
        chain = [start]
        while chain[-1] in newer and len(chain) < 20:
            chain.append(newer[chain[-1]])
        expected = [] if len(chain) == 20 else [str(id) for id in chain[1:] if id not in forgotten]
        assert list(links.successors(str(start))) == expected
