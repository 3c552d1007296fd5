"""The part of a cluster that a rehearsal may change: what it has made itself, and nothing that was there before."""

import secrets
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from receipt.errors import BadInput, Conflict, Unreadable
from receipt.names import check_namespace
from receipt.objects import Resource
from stack_tools.helm.rendering import Rendering
from stack_tools.manifests import CLUSTER_WIDE_KINDS, dig
from stack_tools.walk import Walker

_NAMESPACES = Resource("v1", "namespaces", None)
_LABEL = "upgrade-gate/rehearsal"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Sandbox:
    def __init__(self, walker: Walker, renderings: Sequence[Rendering], timeout: timedelta) -> None:
        self._walker, self._timeout = walker, timeout
        self.namespace = walker.namespace
        objects = [found for rendering in renderings for found in rendering.objects]
        self._of_the_charts = {found.name for found in objects if found.kind == "Namespace"} - {self.namespace}
        others = {found.namespace for found in objects if found.kind not in CLUSTER_WIDE_KINDS} | self._of_the_charts
        try:
            self.namespaces = [self.namespace, *map(check_namespace, sorted(others - {self.namespace}))]
        except ValueError as error:
            raise BadInput(f"A chart renders an object in a namespace that cannot exist: {error}") from None
        # Helm replaces a hook of the same name whoever owns it. An uninstall leaves hooks, and what is to be kept.
        self._cluster_wide = {
            (found.resource, found.name)
            for found in objects
            if found.kind in CLUSTER_WIDE_KINDS and found.kind != "Namespace"
        }
        self._token = secrets.token_hex(8)
        self._may_have_made = False
        self._is_used = False

    def open(self) -> None:
        """Makes the namespaces. Raises BadInput, with nothing changed, if the charts would touch what exists."""
        if self._walker.cluster.get(_NAMESPACES, self.namespace):
            raise BadInput(f"The namespace {self.namespace} exists. Name a new one with -n, or leave -n out.")
        for resource, name in [*((_NAMESPACES, name) for name in self.namespaces[1:]), *sorted(self._cluster_wide)]:
            if self._walker.cluster.get(resource, name):
                raise BadInput(
                    f"A chart would change {resource.plural}/{name}, which exists. "
                    "Point the chart elsewhere with --values, or use a cluster that does not have it."
                )
        self._may_have_made = True
        for name in self.namespaces:
            if name not in self._of_the_charts:
                self._create(name)
        self._is_used = True

    def close(self) -> None:
        """Deletes it all, and waits until it is gone. Only that wait can be interrupted."""
        if not self._may_have_made:
            return
        with _ignoring_signals():
            if self._is_used:
                # For cluster-wide objects of any other kind. There may be no release, and the rest must go anyway.
                with suppress(Unreadable):
                    self._walker.helm.run("uninstall", self._walker.release, "--no-hooks")
            try:
                deleted = [name for name in self.namespaces if self._is_ours(name)]
                for name in deleted:
                    self._walker.cluster.delete(_NAMESPACES, name)
                for resource, name in self._cluster_wide if self._is_used else ():
                    self._walker.cluster.delete(resource, name)
            except Unreadable as error:
                remedy = f"Delete the namespace {', '.join(self.namespaces)}, if it has the label {_LABEL}."
                raise Unreadable(f"The clean-up failed: {error}", remedy) from None
            self._may_have_made = self._is_used = False
        deadline = time.monotonic() + self._timeout.total_seconds()
        while deleted := [name for name in deleted if self._walker.cluster.get(_NAMESPACES, name)]:
            if time.monotonic() > deadline:
                raise Unreadable(
                    f"The namespace {deleted[0]} is deleted, but will not go.", "Its status says what holds it."
                )
            time.sleep(0.5)

    def objects(self, api_version: str, plural: str) -> Iterator[dict[str, Any]]:
        for namespace in self.namespaces:
            yield from self._walker.cluster.objects(Resource(api_version, plural, namespace))

    def _create(self, name: str) -> None:
        metadata = {"name": name, "labels": {_LABEL: self._token}}
        try:
            self._walker.cluster.create(_NAMESPACES, {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        except Conflict:
            # A request whose reply was lost is sent again, and then meets its own result.
            if not self._is_ours(name):
                raise BadInput(f"Someone else has just made the namespace {name}. Use another.") from None

    def _is_ours(self, name: str) -> bool:
        metadata = dig(self._walker.cluster.get(_NAMESPACES, name), "metadata")
        if name in self._of_the_charts:
            return self._is_used and metadata is not None
        return bool(dig(metadata, "labels", _LABEL) == self._token)


@contextmanager
def _ignoring_signals() -> Iterator[None]:
    """Ignores the signals to stop, so that a second Ctrl-C does not leave a clean-up half done."""
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
