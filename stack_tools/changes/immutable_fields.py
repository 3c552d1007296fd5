"""The fields that the API server will not let an upgrade change. tests/api/test_immutable_fields.py proves each."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from kubernetes.utils.quantity import parse_quantity

from stack_tools.manifests import Image, Manifest, dig

# For each kind, the paths of those fields, each with what the API server fills in for it.
FIELDS: dict[str, dict[str, Any]] = {
    "Deployment": {"spec.selector": None},
    "DaemonSet": {"spec.selector": None},
    "StatefulSet": {
        "spec.selector": None,
        "spec.serviceName": None,
        "spec.podManagementPolicy": "OrderedReady",
        "spec.volumeClaimTemplates": None,
    },
    "Job": {"spec.template": None, "spec.completionMode": "NonIndexed", "spec.podFailurePolicy": None},
    "PersistentVolumeClaim": {
        "spec.storageClassName": None,
        "spec.accessModes": None,
        "spec.volumeMode": "Filesystem",
        "spec.selector": None,
        "spec.resources.requests.storage": None,
    },
    "RoleBinding": {"roleRef.kind": None, "roleRef.name": None},
    "ClusterRoleBinding": {"roleRef.name": None},
    "Service": {"spec.clusterIP": None},
    "Secret": {"type": "Opaque"},
    "StorageClass": {
        "provisioner": None,
        "parameters": None,
        "reclaimPolicy": "Delete",
        "volumeBindingMode": "Immediate",
    },
    "PriorityClass": {"value": 0, "preemptionPolicy": "PreemptLowerPriority"},
    "IngressClass": {"spec.controller": None},
    "CustomResourceDefinition": {"spec.scope": None},
}
# What the API server fills in inside a pod's template or a claim's.
_INNER_DEFAULTS = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "volumeMode": "Filesystem",
    "dnsPolicy": "ClusterFirst",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "protocol": "TCP",
    "defaultMode": 0o644,
    **dict.fromkeys(["readOnly", "hostNetwork", "hostPID", "hostIPC", "stdin", "tty"], False),
}
# The keys of these are the chart's own, and an empty value is a value.
_FREE_MAPPINGS = ("labels", "matchLabels", "annotations", "nodeSelector", "parameters")
_EMPTY_IS_A_VALUE: dict[str, Any] = {"spec.storageClassName": "", "parameters": {}}
# The cluster may add to these in more ways than a table can list, so of a live object only what a chart sets counts.
FILLED_IN = ("spec.template", "spec.podFailurePolicy", "spec.storageClassName", "parameters")

# The few fields that may change in one way. Each test takes the old value and the new.
MAY_CHANGE: Mapping[str, Callable[[Any, Any], bool]] = {
    # The cluster has filled in its default class, which the chart may now name.
    "spec.storageClassName": lambda old, new: old is None,
    # Most classes can expand a volume.
    "spec.resources.requests.storage": lambda old, new: _is_quantity(old) and _is_quantity(new) and old < new,
    # A Service keeps its address if the chart names none.
    "spec.clusterIP": lambda old, new: new is None,
    "parameters": lambda old, new: (old, new) == ({}, None),
}


def immutable_fields(found: Manifest) -> dict[str, Any]:
    """The immutable fields of an object, by their paths, each as the API server would compare it."""
    if found.is_custom and found.kind != "CustomResourceDefinition":
        return {}
    body, paths = found.body, FIELDS.get(found.kind, {})
    if dig(body, "spec", "type") == "ExternalName" or dig(body, "spec", "ttlSecondsAfterFinished") is not None:
        return {}  # The first has no address to keep, and the second is gone by the next upgrade.
    fields = {}
    for path, default in paths.items():
        keys = path.split(".")
        value = _as_compared(dig(body, *keys), keys[-1], parent=keys[-2] if keys[1:] else "")
        fields[path] = default if value is None else value
    if found.kind in ("Deployment", "DaemonSet", "StatefulSet") and not fields["spec.selector"]:
        # Before apps/v1, the selector defaulted to the labels of the pods.
        fields["spec.selector"] = _as_compared({"matchLabels": dig(body, "spec", "template", "metadata", "labels")})
    for path, empty in _EMPTY_IS_A_VALUE.items():
        if path in paths and dig(body, *path.split(".")) == empty:
            fields[path] = empty
    return fields


def _as_compared(value: Any, key: str = "", parent: str = "") -> Any:
    """A value without what is empty or a default, and with quantities as numbers. None if nothing is left."""
    if parent in ("requests", "limits") or key == "sizeLimit":
        return _quantity(value)
    if key in _FREE_MAPPINGS and isinstance(value, dict):
        return {str(name): "" if text is None else str(text) for name, text in value.items()} or None
    if isinstance(value, list):
        return [_as_compared(item) for item in value] or None
    if not isinstance(value, dict):
        return None if value == "" else value
    inner = {name: _as_compared(item, name, key) for name, item in value.items() if name != "status"}
    defaults = dict(_INNER_DEFAULTS)
    if "image" in value:
        defaults["imagePullPolicy"] = _pull_policy(Image.parse(str(value["image"])))
    return {name: item for name, item in inner.items() if item not in (None, defaults.get(name))} or None


def _pull_policy(image: Image) -> str:
    return "Always" if image.tag == "latest" or not (image.tag or image.digest) else "IfNotPresent"


class _Quantity(Decimal):
    """A number that is printed as the chart wrote it."""

    text = ""

    def __repr__(self) -> str:
        return repr(self.text)


def _quantity(value: Any) -> Any:
    try:
        quantity = _Quantity(parse_quantity(str(value)))  # type: ignore[no-untyped-call]
    except ValueError:
        return value
    quantity.text = str(value)
    return quantity


def _is_quantity(value: Any) -> bool:
    return isinstance(value, Decimal)
