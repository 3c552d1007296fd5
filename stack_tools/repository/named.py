"""A chart that is named as Helm names it. It is found with Helm's own settings, as `helm upgrade` would find it."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from receipt.errors import BadInput, Unreadable, fact
from receipt.version import Version
from stack_tools.helm.charts import version_or_none
from stack_tools.helm.flags import HelmFlags
from stack_tools.helm.package import Edition, Package
from stack_tools.helm.runner import Helm
from stack_tools.repository.access import Credentials, split_login, without_logins
from stack_tools.repository.registry import Registry, by_version

_NO_SUCH_CHART = re.compile(
    "not found in|no chart (name|version) found|could not locate a version|unable to locate any tags|: not found"
    "|name unknown|improper constraint",
    re.IGNORECASE,
)
_TO_TRUST = ("--ca-file", "--cert-file", "--key-file", "--insecure-skip-tls-verify")


def is_in_a_repository(reference: str, repo: str | None = None) -> bool:
    """True for REPO/CHART and for an address, and False for a path, even a mistyped one."""
    if repo or "://" in reference:
        return True
    is_a_file = os.path.exists(reference) or reference.endswith((".yaml", ".yml", ".json", ".tgz", ".tar.gz"))
    return not is_a_file and re.fullmatch(r"\w[-.\w]*/\w[-.\w]*", reference) is not None


@dataclass
class NamedChart:
    # REPO/CHART, oci://..., the address of a package, or a name in `repo`.
    reference: str
    scratch: str
    repo: str | None = None
    flags: HelmFlags = field(default_factory=HelmFlags)
    helm: Helm = field(default_factory=Helm)

    @property
    def words(self) -> list[str]:
        """The words that name the chart in a printed command. They hold no version and no login."""
        if self.reference.startswith("oci://"):
            return [split_login(self._without_tag).url]
        return [self.reference, *(["--repo", split_login(self.repo).url] if self.repo else [])]

    @property
    def package_name(self) -> str:
        """The chart's name, with its whole path if it is in a registry."""
        if self.reference.startswith("oci://"):
            return self.words[0].removeprefix("oci://")
        return self.reference.rpartition("/")[2]

    def pull(self, version: str | None) -> Package:
        """Pulls one version, the newest in a range, or else the newest of all."""
        flags = [*self.flags.to_pull, *([f"--version={version}"] if version else [])]
        try:
            if self._login.password and (self.repo or self.reference.startswith("oci://")):
                helm, chart = self._logged_in
                flags = [word for word in flags if word not in self.flags.named("--username", "--password")]
            else:
                helm, chart = self.helm, self.reference
                flags += [f"--repo={self.repo}"] if self.repo else []
            return Package(helm.pull(chart, self.scratch, *flags))
        except Unreadable as error:
            raise self._not_pulled(version, without_logins(str(error))) from None

    @property
    def _login(self) -> Credentials:
        return Credentials(self.flags.value("--username"), self.flags.value("--password") or "")

    @cached_property
    def _logged_in(self) -> tuple[Helm, str]:
        """A Helm that has the login in a file, and its name for the chart. Any user could read an argument."""
        if not self.reference.startswith("oci://"):
            helm, alias = self._added
            return helm, f"{alias}/{self.reference}"
        config = Path(tempfile.mkdtemp(dir=self.scratch), "registry.json")
        config.write_text(self._login.as_registry_config(self.package_name.partition("/")[0]))
        return replace(self.helm, environment={"HELM_REGISTRY_CONFIG": str(config)}), self.reference

    def _not_pulled(self, version: str | None, cause: str) -> Exception:
        wanted = without_logins(" ".join(filter(None, [self.reference, version])))
        if re.search(r"repo \S+ not found", cause):
            fix = "Check the path, or add the repository with `helm repo add`."
            return BadInput(f"{self.reference} is no folder, and Helm knows no repository of that name. {fix}")
        if _NO_SUCH_CHART.search(cause):
            stale = "" if self.repo or "://" in self.reference else " If it is new, run `helm repo update`."
            return BadInput(f"The repository has no {wanted}. Check the name and --version.{stale}\n{cause}")
        return Unreadable(f"{wanted} could not be pulled. {cause}", "Check the repository's address and its login.")

    def editions(self, lowest: Version | None = None, highest: Version | None = None) -> list[Edition]:
        """The stable versions within the bounds, oldest first. It pulls no chart."""

        def is_wanted(version: Version) -> bool:
            return not version.is_prerelease and (lowest or version) <= version <= (highest or version)

        if self.reference.startswith("oci://"):
            tags = [tag for version, tag in self._tags.items() if is_wanted(version)]
            about = self._registry.charts(tags)
            return sorted(Edition.of(tag, about[tag].get("appVersion")) for tag in tags)
        listed = (one for one in self._index if (version := version_or_none(one["version"])) and is_wanted(version))
        return sorted(Edition.of(one["version"], one["app_version"]) for one in listed)

    def metadata(self, edition: Edition) -> dict[str, Any]:
        """The Chart.yaml of one of the editions. It pulls no chart."""
        if self.reference.startswith("oci://"):
            return self._registry.charts([edition.tag])[edition.tag]
        # No command of Helm's prints this, so it comes from Helm's copy of the index.
        helm, alias = self._added
        index = Path(helm.run("env", "HELM_REPOSITORY_CACHE").strip(), f"{alias}-index.yaml")
        entries = yaml.load(index.read_bytes(), yaml.CBaseLoader)["entries"][self.package_name]
        return next(dict(one) for one in entries if one["version"] == edition.tag)

    @cached_property
    def _added(self) -> tuple[Helm, str]:
        """A Helm that knows the repository, and the name by which it does."""
        if not self.repo:
            return self.helm, self.reference.partition("/")[0]
        home = tempfile.mkdtemp(dir=self.scratch)
        own = {"HELM_REPOSITORY_CONFIG": f"{home}/repositories.yaml", "HELM_REPOSITORY_CACHE": home}
        helm = replace(self.helm, environment=own)
        access = [*self._login.login, *self.flags.named("--pass-credentials", *_TO_TRUST)]
        helm.run("repo", "add", "source", self.repo, *access, stdin=self._login.password)
        return helm, "source"

    @cached_property
    def _index(self) -> list[dict[str, Any]]:
        try:
            helm, alias = self._added
            chart = f"{alias}/{self.package_name}"
            return [one for one in helm.json("search", "repo", chart, "--versions") if one["name"] == chart]
        except Unreadable as error:
            if "no repositories configured" in str(error):
                return []
            cause = without_logins(str(error))
            remedy = "Check the repository's address and its login."
            raise Unreadable(f"The repository's index could not be read. {cause}", remedy) from None

    @property
    def _without_tag(self) -> str:
        path, _, last = self.reference.rpartition("/")
        return f"{path}/{re.split('[:@]', last)[0]}"

    @cached_property
    def _tags(self) -> dict[Version, str]:
        return by_version(self._registry.tags())

    @cached_property
    def _registry(self) -> Registry:
        return Registry(
            self._without_tag,
            login_files(self.helm),
            self.flags.value("--ca-file"),
            plain_http=self.flags.value("--plain-http") in ("", "true"),
            login=":".join(filter(None, map(self.flags.value, ("--username", "--password")))),
        )


def editions_in(
    chart: NamedChart | None, lowest: Edition | None = None, highest: Edition | None = None
) -> list[Edition] | Unreadable | None:
    """A chart's editions within the bounds. None if it was named by a path or an address, and so has no index."""
    if not chart or chart.reference.startswith(("http://", "https://")):
        return None
    return fact(lambda: chart.editions(lowest.version if lowest else None, highest.version if highest else None))


def login_files(helm: Helm) -> Sequence[Path]:
    """Where Helm looks for the login of a registry."""
    dockers = Path(os.path.expanduser(os.environ.get("DOCKER_CONFIG") or "~/.docker"), "config.json")
    return [Path(helm.run("env", "HELM_REGISTRY_CONFIG").strip()), dockers]
