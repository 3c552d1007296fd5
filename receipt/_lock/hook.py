"""The lock as a hook's flags describe it, and the writer's part in it."""

from receipt._commands.exit_status import explain, warn
from receipt._commands.flags import from_chart
from receipt._commands.session import Session
from receipt._kube.cluster import Cluster
from receipt._kube.events import announce
from receipt._kube.members import workloads_of
from receipt._lock import admitted
from receipt._lock.enforcement import LockStore
from receipt._lock.policy import is_guarded
from receipt._lock.probe import Home
from receipt._state.release import release_of
from receipt._state.store import load_marker
from receipt.bundle import Bundle
from receipt.errors import BadInput, GateError, Refused
from receipt.model import Guard, Lock, Receipt


class Locking:
    def __init__(self, session: Session, bundle: Bundle) -> None:
        if session.cluster is None or session.file is not None:
            raise BadInput("The lock is a policy in the receipt's cluster. Leave out --lock, or --receipt and --from.")
        self._session, self._bundle = session, bundle
        self.cluster: Cluster = session.cluster
        self.home = Home(session.namespace, session.instance or bundle.stack)
        self.store = LockStore(self.cluster, self.home, bundle.stack)

    @property
    def own_guards(self) -> list[Guard]:
        """The guards of the release that is being applied."""
        bundle, args = self._bundle, self._session.args
        if bundle.members:
            return admitted.guards_of_stack(release_of(Receipt(), bundle))
        release, chart = args.release or self.home.instance, args.chart or bundle.stack
        return admitted.guards_of_chart(bundle, self.home.namespace, release, chart, args.label_version)

    def record(self, new: Lock | None) -> None:
        self._session.store.update(lambda receipt: admitted.with_lock(receipt, self._session.stamp(), new))

    def check_applied(self) -> None:
        """Raises Refused if the lock has denied the release. `kubectl apply` creates the writer's Job even then."""
        name = self._session.args.marker
        marker = load_marker(self.cluster, self.home.namespace, name) if name else None
        if marker and marker.version != self._bundle.version:
            raise Refused(f"The marker says {marker.version}, so the lock has kept {self._bundle.version} out.")

    def narrow(self, receipt: Receipt) -> None:
        """Stops admitting old releases. A failure only warns: the version is recorded, and the next gate retries."""
        if not receipt.lock:
            return
        try:
            new = admitted.narrowed(receipt, self._bundle, receipt.lock, self.own_guards)
            if new != receipt.lock and self.store.is_in_force():
                self.store.enforce(new)
                self.record(new)
            if not receipt.attempt and admitted.admits(new, self.own_guards):
                self._warn_of_unguarded()
        except GateError as error:
            warn(f"WARNING: the lock could not be brought up to date. {explain(error)}")

    def _warn_of_unguarded(self) -> None:
        if self._session.settings.in_subchart:
            return  # The other workloads of its release are not its own.
        guards = {(guard.namespace, guard.release): guard for guard in self.own_guards}
        # Not all of the lock's namespaces: the right to list is granted only for those of this bundle.
        namespaces = {namespace for namespace, _ in guards} | {one.namespace for one in self._bundle.footprint or ()}
        unguarded = {
            f"{kind} {metadata['namespace']}/{metadata['name']}": guards[release].label
            for release, kind, metadata in workloads_of(self.cluster, sorted(namespaces))
            if release in guards and not is_guarded(metadata.get("labels") or {}, guards[release])
        }
        if unguarded:
            labels = " or ".join(sorted(set(unguarded.values())))
            text = (
                f"The lock does not guard {', '.join(unguarded)}. "
                f"It needs the label {labels}, with the version of the release's own chart."
            )
            warn(f"WARNING: {text}")
            announce(self._session, from_chart("JOB"), "LockIncomplete", text)
