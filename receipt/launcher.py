"""`stack-receipt migration launch`: starts a detached task's Job, unless its work is done or under way.

The Job always has the same name, so the API server lets there be only one, even under two upgrades at once.
"""

import argparse
import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from receipt.cluster import Cluster, Resource
from receipt.errors import BadInput, Conflict, Unreadable
from receipt.jobs import state_of
from receipt.model import Receipt
from receipt.program import Session, warn

_SPEC_HASH = "upgrade-gate/spec"
_POLL_SECONDS = 1.0
_SECONDS_TO_CREATE = 5


def launch(args: argparse.Namespace) -> int:
    session = Session(args)
    if not (cluster := session.cluster):
        raise BadInput("A Job needs a cluster. Leave out --receipt.")
    job = _owned(cluster, _read(args.job_file))
    namespace, name = job["metadata"]["namespace"], job["metadata"]["name"]
    while cluster.time_left > _SECONDS_TO_CREATE:
        with suppress(Conflict):
            if outcome := _try(cluster, session.store.load() or Receipt(), [args.id, *args.more], job):
                session.say(
                    f"The task {namespace}/{name} {outcome}.", {"job": f"{namespace}/{name}", "outcome": outcome}
                )
                return 0
        time.sleep(_POLL_SECONDS)
    # The release itself is sound, so it must not fail and be rolled back for this.
    warn(
        f"WARNING: the task {namespace}/{name} was not started, because a pod of its last run has not ended. "
        "Once that pod is gone, apply this version again."
    )
    return 0


def _try(cluster: Cluster, receipt: Receipt, migrations: list[str], job: dict[str, Any]) -> str | None:
    """The outcome, or None while an earlier run is in the way."""
    if all(receipt.task(migration).state == "complete" for migration in migrations):
        return "is complete, so it was not started again"
    namespace, name = job["metadata"]["namespace"], job["metadata"]["name"]
    jobs = Resource("batch/v1", "jobs", namespace)
    existing = cluster.get(jobs, name)
    # A release that did not detach the task gave its Job another name.
    reported = [(receipt.migrations[key].job or "") for key in migrations if key in receipt.migrations]
    names = {name, *(text.partition("/")[2] for text in reported if text.startswith(f"{namespace}/"))}
    pods = cluster.objects(Resource("v1", "pods", namespace), selector=f"job-name in ({','.join(sorted(names))})")
    live_pods = [pod for pod in pods if pod["status"].get("phase") not in ("Succeeded", "Failed")]

    if existing and _may_go_on(existing, job, live_pods):
        return "is running, so it was left alone"
    if existing and state_of(existing) != "gone":
        cluster.delete(jobs, name, existing["metadata"]["uid"])
    if existing or live_pods:
        return None
    cluster.create(jobs, job)
    return "was started"


def _may_go_on(existing: dict[str, Any], wanted: dict[str, Any], pods: list[dict[str, Any]]) -> bool:
    """One that cannot start, or waits for a retry, gives way to a newer spec, which may be the fix."""
    old, new = existing["metadata"], wanted["metadata"]
    # With another owner, it is from before the stack went back.
    if state_of(existing) != "active" or old.get("ownerReferences") != new["ownerReferences"]:
        return False
    is_same = (old.get("annotations") or {}).get(_SPEC_HASH) == new["annotations"][_SPEC_HASH]
    return is_same or any(_is_at_work(pod) for pod in pods)


def _is_at_work(pod: dict[str, Any]) -> bool:
    """The task is the last init container."""
    task = pod["spec"]["initContainers"][-1]["name"]
    states = [entry["state"] for entry in pod["status"].get("initContainerStatuses", []) if entry["name"] == task]
    return any("running" in state or state.get("terminated", {}).get("exitCode") == 0 for state in states)


def _owned(cluster: Cluster, job: dict[str, Any]) -> dict[str, Any]:
    """The release has a ConfigMap with the Job's name. When a release drops that, Kubernetes ends the Job."""
    metadata = job["metadata"]
    owner = cluster.get(Resource("v1", "configmaps", metadata["namespace"]), metadata["name"])
    if owner is None:
        raise Unreadable(f"The ConfigMap {metadata['name']}, which owns the task, is gone.", "Apply the release again.")
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": metadata["name"], "uid": owner["metadata"]["uid"]}
    spec_hash = hashlib.sha256(json.dumps(job["spec"], sort_keys=True).encode()).hexdigest()[:16]
    annotations = (metadata.get("annotations") or {}) | {_SPEC_HASH: spec_hash}
    return job | {"metadata": metadata | {"ownerReferences": [reference], "annotations": annotations}}


def _read(path: str) -> dict[str, Any]:
    try:
        job: dict[str, Any] = json.loads(Path(path).read_bytes())
        if job["spec"] and job["metadata"]["namespace"] and job["metadata"]["name"]:
            return job
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Check the path.") from None
    except (ValueError, LookupError, TypeError):
        pass
    raise BadInput(f"{path}: is not a Job in JSON, with a name, a namespace and a spec.")
