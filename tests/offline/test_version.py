from itertools import pairwise

import pytest
import semver
from hypothesis import given
from hypothesis import strategies as st

from tests.world import V

identifiers = st.integers(0, 11).map(str) | st.from_regex(r"[0-9]?[a-cA-B-][a-b0-9]?", fullmatch=True)
suffixes = st.lists(identifiers, max_size=3).map(".".join)
strict = st.builds(
    lambda numbers, pre, build: ".".join(map(str, numbers)) + (pre and f"-{pre}") + (build and f"+{build}"),
    st.tuples(*[st.sampled_from([0, 2, 10])] * 3),
    suffixes,
    suffixes,
)


@given(st.lists(strict, min_size=2, max_size=12))
def test_order_is_that_of_semver_2(texts):
    for one, other in pairwise(sorted(texts, key=V)):
        assert semver.Version.parse(one).compare(other) == (0 if V(one) == V(other) else -1)


def test_prereleases_sort_by_field_with_numbers_first():
    texts = ["1.0.0-1", "1.0.0-a", "1.0.0-a.9", "1.0.0-a.10", "1.0.0-a.x", "1.0.0-b", "1.0.0", "1.9.0", "1.10.0"]
    assert all(V(lower) < V(higher) for lower, higher in pairwise(texts))


@given(strict, strict)
def test_just_below_leaves_no_version_in_between(one, other):
    assert (V(other) < V(one)) == (V(other) < V(one).just_below)
    assert V(one).just_below < V(one)


@pytest.mark.parametrize(
    ("text", "same"),
    [("v1.2.3", "1.2.3"), ("1.2", "1.2.0"), ("1", "1.0.0"), ("2024.01.15", "2024.1.15"), (" 1.0.0+0a1b\n", "1.0.0")],
)
def test_whatever_helm_accepts_is_a_version(text, same):
    assert V(text) == V(same)
    assert hash(V(text)) == hash(V(same))


@pytest.mark.parametrize(
    "text", ["", "latest", "1.2.3.4.5", "1..2", "1.0.0-", "1.0.0-01", "1.x", "\u0661.0", "9" * 5000]
)
def test_anything_else_is_not(text):
    with pytest.raises(ValueError, match="is not a version"):
        V(text)
