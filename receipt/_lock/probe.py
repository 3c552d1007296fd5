"""Names the lock, and asks whether it is in force. That needs no right but the one to write the receipt."""

from typing import NamedTuple

from receipt._kube.cluster import BY_POLICY, Cluster, Resource
from receipt._parse.names import RECEIPT_SUFFIX
from receipt.errors import Forbidden

# A dry run of a patch that puts this annotation on the receipt is always denied, and so shows which policy is in force.
PROBE = "upgrade-gate/probe"


class Home(NamedTuple):
    """Where the receipt is."""

    namespace: str
    instance: str

    @property
    def policy_name(self) -> str:
        return f"upgrade-gate.{self.namespace}.{self.instance}"

    @property
    def words_to_lift(self) -> list[str]:
        return ["delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", self.policy_name]

    def probe_answer(self, fingerprint: str = "") -> str:
        return f"probe of {self.policy_name}: {fingerprint}"


def probe(home: Home, cluster: Cluster) -> str:
    """Gives what a policy says against a dry run that marks the receipt. It works where there is no receipt too."""
    metadata = {"name": home.instance + RECEIPT_SUFFIX, "annotations": {PROBE: "true"}}
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    try:
        cluster.apply(Resource("v1", "configmaps", home.namespace), manifest, dry_run=True)
    except Forbidden as error:
        if BY_POLICY not in str(error):
            raise
        return str(error)
    return ""


def is_in_force(home: Home, cluster: Cluster) -> bool:
    return home.probe_answer() in probe(home, cluster)
