"""What is asked. A hook's flags, variables and files become one Request here, for the gate and for every tool."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

from preflight.expressions import compile_all
from receipt.bundle import Bundle
from receipt.document import Document
from receipt.errors import BadInput
from receipt.options import Options
from receipt.safety.commands import Commands
from receipt.settings import Adoption, Settings, Window
from receipt.text import parse_time
from receipt.version import Version


@dataclass(frozen=True, kw_only=True)
class CheckOptions(Options):
    """The flags that only `check` has. `cli` describes each."""

    origin: Version | str | None = None
    to: Version | None = None
    window: Sequence[Window] = ()
    now: datetime | None = None
    may_install: bool = False
    begin: bool = False
    rollback: bool = False
    revision: str | None = None
    termination_log: str | None = None
    event_for: str | None = None

    def __post_init__(self) -> None:
        if self.origin is not None and self.receipt is not None:
            raise BadInput("--from and --receipt both say what is installed. Give one of them.")
        if self.begin and (self.origin is not None or self.to or self.now):
            raise BadInput("--begin records a real move, and --from, --to and --now imagine one. Leave out --begin.")
        if self.lock and not self.begin:
            raise BadInput("--lock changes the cluster, which only a real move does. Add --begin, or leave it out.")


@dataclass(frozen=True)
class Request:
    """Whether the stack may go to a version now."""

    bundle: Bundle
    target: Version
    now: datetime
    _: KW_ONLY
    settings: Settings = field(default_factory=Settings)
    # The names of the release and its receipt, and the commands that use them.
    commands: Commands = field(default_factory=Commands)
    is_rollback: bool = False
    # True if Helm installs the hook's release, and does not upgrade it.
    is_install: bool = False
    # The Helm revision that the hook was rendered for.
    revision: str | None = None
    # The name of the release's marker. Empty if it has none, and None if no chart has said.
    marker: str | None = None
    # The chart's name, as its labels have it. Default: the stack's.
    chart: str | None = None
    # What the hook is to do with the lock. None if it has no right to change it.
    lock: Literal["on", "remove"] | None = None
    mode: str = "enforce"
    # True if a chart's hook asks, and not a person or a script.
    is_hook: bool = False
    # Helm's record of the deployed revision, such as secrets/3. Empty if the chart found none, None if it did not look.
    deployed: str | None = None
    # The file in the hook's pod that holds that record.
    helm_record: str | None = None
    # When Helm made its first record after the deployed one, as the chart has found it.
    failed_since: datetime | None = None
    # The digest that values pin beside the tag from which the version was read.
    image_digest: str = ""
    # False if to find nothing more likely means a mistyped name than a fresh install.
    may_install: bool = True
    # The versions that the chart found on record under another name in this release, as after a change of alias.
    under_other_names: tuple[str, ...] = ()

    @property
    def chart_names(self) -> tuple[str, ...]:
        return (self.chart or self.bundle.stack, *self.bundle.formerly.charts)

    @property
    def owns_its_release(self) -> bool:
        """False in a subchart, which shares its release with other charts, and in a stack's gate."""
        return self.marker != "" and not self.settings.in_subchart

    @property
    def is_from_a_chart(self) -> bool:
        """True if a chart has looked at Helm's records for this request. A person or a script must look itself."""
        return self.marker is not None

    @property
    def adoption(self) -> Adoption | None:
        """The adoption in values, if it is for this target or for one to which this target is a hop."""
        adoption = self.settings.adopt
        if adoption and (adoption.to == self.target or adoption.version <= self.target <= adoption.to):
            return adoption
        return None


def request_of(options: CheckOptions, bundle_file: Document, settings_file: Document | None = None) -> Request:
    """Makes the request. The options must name the namespace."""
    bundle, settings = options.read_release(bundle_file, settings_file)
    if not options.rollback:
        compile_all(bundle)
    if options.under_other_names:
        # The other receipt may know of a stricter policy, or of an irreversible migration.
        bundle = replace(bundle, policy=replace(bundle.policy, downgrade="never"))
    instance = options.instance or bundle.stack
    # A stack's gate has no marker, and a person who asks about a stack names none.
    is_of_stack = (options.marker == "" or bool(bundle.members and not options.marker)) and not settings.in_subchart
    commands = Commands(
        instance=instance,
        namespace=options.namespace or "default",
        release=options.release or instance,
        values_key=settings.values_key,
        kubeconfig=options.kubeconfig,
        context=options.context,
        app_of_chart=(options.chart or bundle.stack) if options.judges == "app" else None,
        reuses_values=not options.install,
        is_of_stack=is_of_stack,
    )
    return Request(
        bundle=bundle,
        target=options.to or bundle.version,
        now=options.now or datetime.now(UTC),
        settings=replace(settings, windows=(*settings.windows, *options.window)),
        commands=commands,
        is_rollback=options.rollback,
        is_install=bool(options.install),
        revision=options.revision,
        marker=options.marker,
        chart=options.chart,
        lock=options.lock,
        mode=options.mode or "enforce",
        is_hook=options.by.startswith("helm/"),
        deployed=options.deployed,
        helm_record=options.helm_record,
        failed_since=parse_time(options.failed_since) if options.failed_since else None,
        image_digest=options.image_digest,
        may_install=options.may_install or options.begin or options.origin is not None,
        under_other_names=tuple(options.under_other_names.split()),
    )
