from hypothesis import given
from hypothesis import strategies as st

from router.ledger.storage.batches import count, union, without

numbers = st.sets(st.integers(0, 30))


def spans(members):
    return union(((member, member),) for member in members)


def test_neighbours_join_into_one_span():
    assert spans({1, 2, 3, 7}) == ((1, 3), (7, 7))


@given(numbers, numbers)
def test_spans_behave_as_sets(left, right):
    assert union([spans(left), spans(right)]) == spans(left | right)
    assert without(spans(left), spans(right)) == spans(left - right)
    assert count(spans(left)) == len(left)
