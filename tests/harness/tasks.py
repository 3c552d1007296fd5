"""Calls of the library's migration template."""

import json

from tests.harness.kube import RESTRICTED


def wrapped(script="true", image="busybox:1.37", **arguments):
    container = {"image": image, "command": ["sh", "-c", script], "securityContext": RESTRICTED}
    given = json.dumps({"container": container} | arguments)
    return f'{{{{ include "upgrade-gate.v1.migration" (set (fromJson `{given}`) "context" .) }}}}'


def detached_job(manifests):
    """The Job, as JSON, that a release's hook would start."""
    pods = [manifest["spec"]["template"] for manifest in manifests if manifest and manifest["kind"] == "Job"]
    (text,) = filter(None, [pod["metadata"]["annotations"].get("upgrade-gate/job.json") for pod in pods])
    return text
