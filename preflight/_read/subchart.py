"""Tells a subchart's objects from the others of its release."""

from collections.abc import Iterable, Iterator

from preflight._read.footprint import CLAIM, Found
from receipt._parse.labels import names_another_chart


def without_siblings(found: Iterable[Found], charts: tuple[str, ...]) -> Iterator[Found]:
    """Leaves out the objects of other charts. A claim shows whose it is only by the name label of its workload."""
    names_of_siblings = set()
    for one in found:
        name = one.labels.get("app.kubernetes.io/name") or one.labels.get("app")
        if names_another_chart(one.labels, *charts):
            names_of_siblings.add(name)
        elif not (one.kind == CLAIM and name and name in names_of_siblings):
            yield one
