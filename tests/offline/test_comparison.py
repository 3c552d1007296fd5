"""What the comparison finds between two sets of objects, and what it leaves alone."""

import pytest

from stack_tools.changes.comparison import compare
from stack_tools.changes.parts import lasting_parts
from stack_tools.manifests import Manifest
from tests.harness.kube import claim, workload
from tests.harness.stateful import crd, database, kept, mounting

DROPPED, MAJOR = ["data-object-dropped"], ["image-major-changed"]


def with_second(image, **mount):
    manifest = database()
    second = {"name": "second", "image": image, "volumeMounts": [{"name": "data", "mountPath": "/more"} | mount]}
    manifest["spec"]["template"]["spec"]["containers"].append(second)
    return manifest


def unmounted(manifest):
    pod = manifest["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": volume["name"], "emptyDir": {}} for volume in pod["volumes"]]
    return manifest


def images(old, new):
    return [database(image=old)], [database(image=new)]


CASES = {
    "a kept claim only goes": ([kept("a"), mounting("web", "a")], [], []),
    "a kept claim is still mounted": ([kept("a"), mounting("web", "a")], [claim("b"), mounting("web", "a")], []),
    "a kept claim is turned off": ([kept("a"), mounting("web", "a")], [unmounted(mounting("web", "a"))], DROPPED),
    "the operator's claim is forgotten": ([mounting("web", "mine")], [unmounted(mounting("web", "mine"))], DROPPED),
    "the operator's claim gives way": ([mounting("web", "mine")], [claim("b"), mounting("web", "b")], DROPPED),
    "the operator brings a claim": ([kept("a"), mounting("web", "a")], [mounting("web", "mine")], []),
    "a Deployment takes over the claim": ([database()], [mounting("web", "data-db-0")], []),
    "a Deployment has no claim": ([database()], [workload("web", image="db:5.0")], DROPPED),
    "other software comes": ([database()], [database("queue", "queue:1.0", "/queue")], []),
    "a fork takes the path": ([database()], [database("fork", "fork:1.0")], DROPPED),
    "a minor": (*images("db:5.0", "db:5.1"), []),
    "a major in a mirror": (*images("db:5.0", "mirror:5000/library/db:6-alpine@sha256:0"), MAJOR),
    "a lower major": (*images("db:v6.0", "db:v5.0"), MAJOR),
    "a year as a major": (*images("mssql:2019-latest", "mssql:2022-latest"), MAJOR),
    "a date": (*images("db:2023.12.1", "db:2024.1.1"), []),
    "a commit": (*images("db:3f2a1b0", "db:4c0ffee"), []),
    "a major with no claim": ([workload(image="db:5.0")], [workload(image="db:6.0")], []),
    "a sidecar on the same files": ([with_second("reload:0.1")], [with_second("reload:1.0")], []),
    "a container with its own files": (
        [with_second("pg:14", subPath="pg")],
        [with_second("pg:15", subPath="pg")],
        MAJOR,
    ),
    "a version that was only served": ([crd("v1", "v1beta1")], [crd("v1")], []),
    "a status in a chart": ([crd("v1") | {"status": {"storedVersions": ["v0"]}}], [crd("v1")], []),
}


@pytest.mark.parametrize(("before", "after", "codes"), CASES.values(), ids=CASES)
def test_only_what_puts_data_at_risk_is_a_change(before, after, codes):
    old, new = (lasting_parts(Manifest("", body, "shop") for body in side) for side in (before, after))
    assert [change.code for change in compare(old, new)] == codes
