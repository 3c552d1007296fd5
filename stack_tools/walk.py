"""Takes a Helm release along a route, one hop at a time. `upgrade` and `rehearse` choose the hops."""

import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from receipt.kube.cluster import Cluster
from receipt.model import Receipt
from receipt.options import Options
from receipt.safety.commands import Commands
from receipt.store import load_receipt
from stack_tools.helm.runner import Helm


@dataclass(frozen=True, kw_only=True)
class WalkOptions(Options):
    """The flags of a command that moves a release. `cli` describes each."""

    wait: timedelta = timedelta(0)
    helm_timeout: timedelta = timedelta(minutes=10)


class Walker:
    """Moves one release with the real `helm`, reads its receipts, and waits between two hops."""

    def __init__(self, release: str, namespace: str, cluster: Cluster, options: WalkOptions) -> None:
        self.release, self.namespace = release, namespace
        self.commands = Commands(
            namespace=namespace, release=release, kubeconfig=options.kubeconfig, context=options.context
        )
        self.helm = Helm.at(self.commands)
        self._cluster, self._wait = cluster, options.wait
        self._until_rolled_out = ["--wait", f"--timeout={options.helm_timeout.total_seconds():f}s"]
        self._waits_until: float | None = None
        # The revision that last deployed each chart.
        self._revisions: dict[str, int] = {}

    @property
    def cluster(self) -> Cluster:
        """The cluster, with a new deadline."""
        self._cluster.restart_clock()
        return self._cluster

    def hop(self, action: Literal["install", "upgrade"], chart: str, *flags: str) -> None:
        """Deploys a chart, and waits for its rollout. Raises Unreadable with Helm's own words."""
        self._revisions[chart] = self.helm.json(action, self.release, chart, *flags, *self._until_rolled_out)["version"]

    def hop_back(self, chart: str) -> None:
        """Rolls back to a chart that an earlier hop has deployed."""
        self.helm.run("rollback", self.release, str(self._revisions[chart]), *self._until_rolled_out)

    def receipt(self, instance: str) -> Receipt:
        """The receipt of an instance. It is empty if there is none."""
        return load_receipt(self.cluster, self.namespace, instance) or Receipt()

    def seconds_to_wait(self) -> float:
        """What is left of --wait. Its clock starts with the first call, when the walk is first held up."""
        if self._waits_until is None:
            self._waits_until = time.monotonic() + self._wait.total_seconds()
        return max(self._waits_until - time.monotonic(), 0)

    def pause(self, seconds: float) -> None:
        time.sleep(min(seconds, self.seconds_to_wait()))

    def restart_wait(self) -> None:
        self._waits_until = None
