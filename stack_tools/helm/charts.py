"""Finds a release's bundle and version in a bundle file, a chart folder or a packaged chart."""

import os
import re
import tarfile
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from receipt.bundle import Bundle, parse_bundle
from receipt.document import MAX_BYTES, Document, parse_document, read_document
from receipt.errors import BadInput
from receipt.policy import Policy
from receipt.version import Version
from stack_tools.manifests import dig

_FILES = ("Chart.yaml", "bundle.yaml")
# The name of a template of ours that gives a chart the gate, the precheck or the writer, in its quotes.
GATE_TEMPLATE = r'"upgrade-gate\.v1\.(?:guard|precheck|hooks|gate|writer)"'
# An include of one that passes a version, up to the end of its action.
_PASSED_VERSION = re.compile(GATE_TEMPLATE.encode() + rb'[^}]*?"version"\s+([^}]*)')
_PACKAGES = (".tgz", ".tar.gz")


class Source(NamedTuple):
    path: str
    # None for a chart that has no bundle.
    document: Document | None
    # These are the chart's, and None for a bundle that stands alone.
    name: str | None = None
    version: Version | None = None
    is_app_version: bool = False


def title_of(version: Version, chart_version: Version | None) -> str:
    """Names a release. `chart_version` is None unless `version` is an app version."""
    return f"{version} (chart {chart_version})" if chart_version else str(version)


def as_name(text: str) -> str:
    """The text in lower case, with a dash for all that a name in Kubernetes cannot hold."""
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")


def release_name_for(chart: str) -> str:
    """The release that is named after a chart. Helm allows 53 characters."""
    return as_name(chart)[:53].rstrip("-")


def read_source(path: str) -> Source:
    """Reads a bundle file, a chart folder or a package. A file named bundle.yaml belongs to the chart beside it."""
    if path.endswith(_PACKAGES):
        unpacked = chart_files(path, _FILES.__contains__)
        files = {name: parse_document(content, f"{path}/{name}") for name, content in unpacked.items()}
    elif os.path.isdir(path) or (os.path.basename(path) == "bundle.yaml" and os.path.exists(path)):
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        paths = {name: os.path.join(folder, name) for name in _FILES}
        files = {name: read_document(file) for name, file in paths.items() if os.path.lexists(file)}
    else:
        files = {"bundle.yaml": read_document(path)}
    if not files:
        raise BadInput(f"{path}: holds no Chart.yaml and no bundle.yaml. Name a bundle, a chart folder or a package.")
    if (chart := files.get("Chart.yaml")) is None:
        return Source(path, files["bundle.yaml"])
    fields = chart.value if isinstance(chart.value, dict) else {}
    return Source(path, files.get("bundle.yaml"), fields.get("name"), version_in(chart))


def version_in(chart_yaml: Document) -> Version:
    try:
        return Version.parse(str(dig(chart_yaml.value, "version") or ""))
    except ValueError as error:
        raise chart_yaml.error(("version",), str(error)) from None


def bundle_content(document: Document) -> dict[str, Any]:
    """A bundle's fields as its file has them, with no var filled in. Raises BadInput unless it is a valid bundle."""
    any_version = None if dig(document.value, "version") else Version.of(0)
    parse_bundle(document, stack_version=any_version, any_customer=True)
    return dict(document.tidied().value)


def no_bundle_in(path: str) -> BadInput:
    return BadInput(f"{path}: has no bundle.yaml. Add one, and keep it out of .helmignore.")


def app_version_of(path: str) -> Version | None:
    """The appVersion of a chart. The path may name a file in its folder."""
    about = chart_files(_chart_of(path), "Chart.yaml".__eq__).get("Chart.yaml", b"")
    fields = parse_document(about, f"{path}/Chart.yaml").value
    return version_or_none(fields.get("appVersion")) if isinstance(fields, dict) else None


def passes_app_version(path: str) -> bool:
    """Whether a chart's templates pass the gate its appVersion, perhaps as a tag's default. It needs no rendering."""
    templates = chart_files(_chart_of(path), lambda name: name.startswith("templates/"))
    passed = [found for text in templates.values() for found in _PASSED_VERSION.findall(text)]
    return any(b".Chart.AppVersion" in expression for expression in passed)


def read_release(path: str) -> Source:
    """As `read_source`, with the version that the gate would judge under the chart's own values."""
    source = read_source(path)
    if source.version and passes_app_version(path):
        return source._replace(version=app_version_of(path), is_app_version=True)
    return source


def _chart_of(path: str) -> str:
    return path if is_chart(path) else os.path.dirname(path) or "."


def version_or_none(value: object) -> Version | None:
    try:
        return Version.parse(str(value))
    except ValueError:
        return None


def is_chart(path: str) -> bool:
    """True for a folder or a package, and not for a bundle file."""
    return path.endswith(_PACKAGES) or os.path.isdir(path)


def chart_files(path: str, wanted: Callable[[str], bool]) -> dict[str, bytes]:
    """Some files of a folder or a package, by their path within it. Each is cut just past the limit of a document."""
    if not os.path.isdir(path):
        return _unpacked(path, wanted)
    files = {}
    for folder, _, names in os.walk(path):
        for file in (os.path.join(folder, name) for name in names):
            if wanted(name := os.path.relpath(file, path)) and os.path.isfile(file):
                try:
                    with open(file, "rb") as opened:
                        files[name] = opened.read(MAX_BYTES + 1)
                except OSError as error:
                    raise BadInput(f"{file}: {error.strerror}. Check its permissions.") from None
    return files


def _unpacked(path: str, wanted: Callable[[str], bool]) -> dict[str, bytes]:
    files = {}
    try:
        with tarfile.open(path, "r:gz") as archive:
            for member in archive:
                name = member.name.removeprefix("./").partition("/")[2]
                if wanted(name) and member.isfile() and (file := archive.extractfile(member)):
                    files[name] = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadInput(f"{path}: {cause}. Check the path, or make the file again with `helm package`.") from None
    return files


def bundle_with_no_rules(stack: str, version: Version) -> Bundle:
    """Stands for the bundle of a chart that has none. It has no digest."""
    return Bundle(stack=stack, version=version, policy=Policy(step="any"))
