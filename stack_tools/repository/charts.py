"""A chart's releases in an HTTP repository or an OCI registry. Helm picks the newest in a range, and pulls it."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from receipt.errors import BadInput, GateError, Unreadable
from receipt.options import Options
from receipt.text import warn
from receipt.version import Version
from stack_tools.helm.charts import Source, app_version_of, passes_app_version, read_source, version_or_none
from stack_tools.helm.flags import HelmFlags
from stack_tools.helm.runner import Helm
from stack_tools.repository.access import Address, Credentials, read_credentials, read_keyring, split_login
from stack_tools.repository.named import NamedChart, login_files
from stack_tools.repository.registry import Registry, by_version

# Such as (">=", version).
Bound = tuple[str, Version]

_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}
_NO_MATCH = re.compile(
    "no chart version found|could not locate a version matching|unable to locate any tags", re.IGNORECASE
)


@dataclass(frozen=True, kw_only=True)
class RepositoryOptions(Options):
    """The flags that find a chart's releases. `cli` describes each."""

    # REPO/CHART, oci://..., or a chart's name.
    reference: str = ""
    repo: str | None = None
    keyring: str | None = None
    credentials: str | None = None
    plain_http: bool = False


class Unverified(GateError):
    """A chart has no signature that the keyring verifies."""

    def __init__(self, package: str, helm_error: Unreadable) -> None:
        super().__init__(f"{package} has no signature that the keyring verifies, so it was not used.")
        advice = "Do not install it. Ask its publisher whether it is theirs, and which key signed it."
        self.detail = f"{helm_error}\n{advice}"


class Repository:
    def __init__(self, options: RepositoryOptions, scratch: str, deployed: Version) -> None:
        """With a keyring, no chart is opened before Helm has verified it. `deployed` is a chart's version."""
        self._scratch, self._deployed = scratch, deployed
        # An empty name, as from an unset shell variable, must not turn the verification off.
        self._keyring = None if options.keyring is None else read_keyring(options.keyring, scratch)
        self._pulled: dict[str, Source | None] = {}
        # A cache of its own, so that a stale index never stands in for a repository that is down.
        self._environment = {"HELM_REPOSITORY_CACHE": f"{scratch}/cache"}
        self._helm = Helm(environment=self._environment)
        self._pull_flags: list[str] = []
        # The tags of a registry, where they could be listed.
        self._tags: dict[Version, str] | None = None
        # What may be missing from the answers.
        self.caveat = ""
        # If the gate judges app versions, then so does every method here.
        self.goes_by_app_version = False

        of_chart, of_repository = split_login(options.reference), split_login(options.repo or "")
        access = read_credentials(options.credentials).or_login_of(of_chart).or_login_of(of_repository)
        chart, url = _address(of_chart.url, of_repository.url)
        if chart.startswith("oci://"):
            self._open_registry(chart, access, options)
        else:
            self._open_index(chart, url and _with_lone_token(url, of_repository), access, options.plain_http)
        newest = self.newest()
        if newest and passes_app_version(newest.path) and app_version_of(newest.path) != newest.version:
            self._tags, self.goes_by_app_version = self._charts_by_app_version(), True

    def _charts_by_app_version(self) -> dict[Version, str]:
        """The newest stable chart of each app version. A registry has no index, so each of its charts is pulled."""
        if self.caveat:
            raise Unreadable(f"{self.caveat} So their app versions are not known.", "Give --credentials.")
        if self._tags is None:
            pairs = [(one.tag, version_or_none(one.app)) for one in self.index.editions()]
        else:
            stable = [tag for version, tag in self._tags.items() if not version.is_prerelease]
            pairs = [(tag, app_version_of(source.path)) for tag in stable if (source := self._pull_unless_past(tag))]
        return {app: chart for chart, app in sorted(pairs, key=lambda pair: Version.parse(pair[0])) if app}

    def _pull_unless_past(self, tag: str) -> Source | None:
        """Pulls a chart, but leaves out an unverified one that no upgrade needs. It may be older than the key."""
        try:
            return self._pull_once(tag)
        except Unverified:
            if Version.parse(tag) > self._deployed:
                raise
            return None

    def newest(self, *bounds: Bound, without: Iterable[Version] = ()) -> Source | None:
        """The newest release within the bounds. It is stable unless a bound is a prerelease."""
        terms = [*bounds, *(("!=", version) for version in sorted(set(without)) if not version.is_prerelease)]
        wanted = _helm_range(terms) if self._tags is None else _newest_tag(self._tags, terms)
        source = self._pull_once(wanted) if wanted else None
        return source._replace(version=app_version_of(source.path)) if source and self.goes_by_app_version else source

    def _pull_once(self, wanted: str) -> Source | None:
        if wanted not in self._pulled:
            self._pulled[wanted] = self._pull(wanted)
        return self._pulled[wanted]

    def exactly(self, tag: str) -> Source:
        if not (source := self._pull_once(tag)):
            raise Unreadable(f"The repository lists {tag}, and has no such chart.", "Try again.")
        return source

    @cached_property
    def index(self) -> NamedChart:
        """Lists the releases with the same login, and pulls none."""
        return NamedChart(self._chart, self._scratch, flags=HelmFlags(self._pull_flags), helm=self._helm)

    def by_hand(self, version: Version) -> list[str]:
        """The words that name a release in a customer's own `helm upgrade`."""
        tag = (self._tags or {}).get(version, str(version))
        verify = ["--verify", f"--keyring={self._keyring.given}"] if self._keyring else []
        return [*self._public_name, "--version", tag, *verify]

    def notes_for_by_hand(self) -> list[str]:
        """What a customer must know to run the words of `by_hand`."""
        if self._keyring and self._keyring.is_armored:
            return ["Helm may not read that keyring, which is text. `gpg --dearmor` makes a binary one of it."]
        return []

    def _open_registry(self, chart: str, credentials: Credentials, options: RepositoryOptions) -> None:
        self._chart, plain_http = chart, options.plain_http
        self._pull_flags = [*credentials.trust, *(["--plain-http"] if plain_http else [])]
        self._public_name = [chart, *self._pull_flags]
        if credentials.login:
            self._log_in(chart.split("/")[2], credentials, plain_http=plain_http)
        registry = Registry(chart, login_files(self._helm), credentials.ca_file, plain_http=plain_http)
        try:
            self._tags = by_version(registry.tags())
        except Unreadable as error:
            # Helm may still get in, with a credential helper.
            warn(f"WARNING: {error} If it needs a login, give --credentials.")
            self.caveat = "The registry's tags could not be listed, and Helm cannot see tags such as v1.2.3."

    def _log_in(self, host: str, credentials: Credentials, *, plain_http: bool) -> None:
        config = Path(self._scratch, "registry.json")
        self._environment["HELM_REGISTRY_CONFIG"] = str(config)
        if plain_http:
            # Before 3.18, `helm registry login` has no such flag.
            config.write_text(credentials.as_registry_config(host))
        else:
            self._helm.run("registry", "login", host, *credentials.login, *self._pull_flags, stdin=credentials.password)

    def _open_index(self, chart: str, url: str | None, credentials: Credentials, plain_http: bool) -> None:
        known = _known_repositories()
        if url:
            alias = next((name for name, address in known.items() if split_login(address).url == url), None)
        else:
            alias, _, chart = chart.partition("/")
            if alias not in known:
                raise BadInput(f"Helm knows no repository named {alias!r}. Add it with `helm repo add`, or use --repo.")
            url = known[alias]
        if plain_http and not url.startswith("http://"):
            warn("WARNING: --plain-http has no effect here. It is for an oci:// registry.")

        without_login = re.sub("//[^/]*@", "//", url)
        self._public_name = [f"{alias}/{chart}"] if alias else [chart, "--repo", without_login, *credentials.trust]
        if alias and not (credentials.login or credentials.ca_file):
            self._helm.run("repo", "update", alias)
            self._chart = f"{alias}/{chart}"
        else:
            self._environment["HELM_REPOSITORY_CONFIG"] = f"{self._scratch}/repositories.yaml"
            access = [*credentials.login, *credentials.trust]
            self._helm.run("repo", "add", "source", url, *access, stdin=credentials.password)
            self._chart = f"source/{chart}"

    def _pull(self, wanted: str) -> Source | None:
        verify = ["--verify", f"--keyring={self._keyring.copy}"] if self._keyring else []
        try:
            path = self._download(wanted, *verify)
        except Unreadable as error:
            if self._tags is None and _NO_MATCH.search(str(error)):
                return None
            if not verify:
                raise
            # Helm ends in the same way when the repository is down. Then this raises too.
            raise Unverified(Path(self._download(wanted)).name, error) from None
        return read_source(path)

    def _download(self, wanted: str, *flags: str) -> str:
        return self._helm.pull(self._chart, self._scratch, f"--version={wanted}", *self._pull_flags, *flags)


def _with_lone_token(url: str, address: Address) -> str:
    """The URL, with the user name of the address if that has no password. Helm sends such a login only from a URL."""
    if address.password or not address.username:
        return url
    return url.replace("://", f"://{quote(address.username, safe='')}@", 1)


def _address(chart: str, url: str | None) -> tuple[str, str | None]:
    """CHART and --repo as one of: an oci:// chart, REPO/CHART, or a name and the URL of an index."""
    url = url and url.rstrip("/")
    if url and url.startswith("oci://") and not chart.startswith("oci://"):
        chart = f"{url}/{chart}"
    if url and "/" in chart and not chart.startswith(f"{url}/"):
        raise BadInput(f"{chart!r} and --repo both say where the chart is. Give only its name, or leave out --repo.")
    if chart.startswith("oci://"):
        if re.search("[:@]", chart.rpartition("/")[2]):
            raise BadInput(f"{chart!r} names one release. Leave out the tag or digest, and use --to.")
    elif not url and not re.fullmatch(r"\w[^/]*/[^/]+", chart):
        raise BadInput(f"{chart!r} names no repository. Write REPO/CHART or oci://..., or add --repo URL.")
    return chart, url


def _newest_tag(tags: dict[Version, str], terms: list[Bound]) -> str | None:
    within = [version for version in tags if all(_SIGNS[sign](version, bound) for sign, bound in terms)]
    if not any(bound.is_prerelease for _, bound in terms):
        within = [version for version in within if not version.is_prerelease]
    return tags[max(within)] if within else None


def _helm_range(terms: list[Bound]) -> str:
    return ", ".join(f"{sign}{_strict(version)}" for sign, version in terms) or ">=0.0.0"


def _strict(version: Version) -> str:
    """The version without the leading zeros that a date-like one has."""
    _, dash, prerelease = str(version).partition("-")
    return f"{version.major}.{version.minor}.{version.patch}{dash}{prerelease}"


def _known_repositories() -> dict[str, str]:
    """The URL of each repository that Helm has been given, and with it the credentials."""
    try:
        known = Helm().json("repo", "list")
    except Unreadable:  # How some releases of Helm say that there is none.
        return {}
    return {entry["name"]: entry["url"].rstrip("/") for entry in known}
