"""Finds the values that set the workloads' namespace and the image's tag, by setting them and looking."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from receipt.errors import BadInput
from receipt.version import Version
from stack_tools.helm.rendering import NotRendered, Rendering, render
from stack_tools.manifests import Image, Manifest, ValuePath, dig, software_in, tag_paths, with_value

# An object's template, and its place among those of that template. Unlike its name, no value changes that.
Identity = tuple[str, int]

_NAMESPACE_KEYS = ("namespaceOverride", "forceNamespace", "namespace")
_DIGEST_KEYS = ("digest", "sha", "sha256")
# A version, because some charts compare their tag with one, and fail on any other text.
_TAG = "77.88.99"
_HASH = "7" * 64


class Overrides(NamedTuple):
    # For each workload, the values that move it.
    movers: dict[Identity, list[ValuePath]]
    # For each such value, where the workloads are while it is not set.
    defaults: dict[ValuePath, str]


def identities(objects: Iterable[Manifest]) -> dict[Identity, Manifest]:
    counts, found = Counter[str](), {}
    for manifest in objects:
        found[manifest.template, counts[manifest.template]] = manifest
        counts[manifest.template] += 1
    return found


def find_overrides(usual: Rendering) -> Overrides:
    # charts/db/charts/cache/templates/server.yaml has its values under db.cache.
    parents = [tuple(w.template.partition("/templates/")[0].split("/")[1::2]) for w in usual.workloads if w.in_subchart]
    candidates = [(*parent, key) for parent in dict.fromkeys([(), ("global",), *parents]) for key in _NAMESPACE_KEYS]
    movers: dict[Identity, list[ValuePath]] = {}
    for identity, path in _moves(usual, candidates):
        movers.setdefault(identity, []).append(path)

    emptied = {path: "" for paths in movers.values() for path in paths}
    unset = (workloads_with(usual, emptied) if emptied else None) or {}
    workloads = identities(usual.workloads) | unset
    defaults = {path: workloads[identity].namespace for identity, paths in movers.items() for path in paths}
    return Overrides(movers, defaults)


def _moves(usual: Rendering, candidates: list[ValuePath]) -> list[tuple[Identity, ValuePath]]:
    """Finds which value moves which workload. It sets all at once, because a large chart takes seconds to render."""
    by_word = {f"zq7m{index}": path for index, path in enumerate(candidates)}
    workloads = workloads_with(usual, {path: word for word, path in by_word.items()})
    if workloads is None:
        # A schema rejects the keys that it does not know.
        halves = (candidates[::2], candidates[1::2]) if len(candidates) > 1 else ()
        return [move for half in halves for move in _moves(usual, half)]
    known = identities(usual.workloads)
    moves = [(key, by_word[w.namespace]) for key, w in workloads.items() if w.namespace in by_word and key in known]
    # One value can hide another, which counts only while the first is not set.
    rest = [path for path in candidates if path not in {moved for _, moved in moves}]
    return moves + (_moves(usual, rest) if moves and rest else [])


def workloads_with(usual: Rendering, settings: dict[ValuePath, str]) -> dict[Identity, Manifest] | None:
    """The workloads that the chart renders with these settings. None if it rejects them."""
    tree: dict[str, Any] = {}
    for path, value in settings.items():
        tree = with_value(tree, path, value)
    try:
        rendering = render(usual.chart, usual.values, release=usual.release, namespace=usual.namespace, overrides=tree)
    except NotRendered:
        return None
    return identities(rendering.workloads)


class ImageTag(NamedTuple):
    # The values that choose the image. The first that is set counts, and the appVersion if none is.
    paths: list[ValuePath]
    # The values that pin its digest, which then decides what runs whatever the tag is.
    digest_paths: list[ValuePath]
    # A legacy marker's pattern for that image, in any registry.
    pattern: str


class _Container(NamedTuple):
    workload: Identity
    position: int


def find_image_tag(usual: Rendering, defaults: Any, app_version: Version, chosen: str | None) -> ImageTag | None:
    """Finds what sets the tag that is the appVersion. `defaults` is the content of the chart's values.yaml.

    `chosen` is the name of the app's image, if the vendor has given one.
    """
    own = identities(workload for workload in usual.workloads if not workload.in_subchart)
    # Some charts leave the tag out of an image that has a digest.
    beside_tags = [(*path[:-1], key) for path in tag_paths(defaults) for key in _DIGEST_KEYS]
    unpinned = {path: "" for path in beside_tags if dig(defaults, *path)}
    by_tag = (workloads_with(usual, unpinned) if unpinned else None) or {}
    images = _images({identity: by_tag.get(identity, workload) for identity, workload in own.items()})
    of_the_app = [container for container, image in images.items() if Version.from_tag(image.tag) == app_version.core]
    if not (of_the_app or chosen):
        return None

    def changed_by(path: ValuePath, text: str) -> set[_Container]:
        rendered = _images(workloads_with(usual, unpinned | {path: text}) or {})
        word = text.removeprefix("sha256:")
        return {one for one in of_the_app if any(word in part for part in rendered.get(one, ()))}

    reach = {path: changed_by(path, _TAG) for path in tag_paths(defaults)}
    # For each image, its first container that a value reaches.
    containers: dict[str, _Container] = {}
    for one in sorted(of_the_app, key=lambda one: not any(one in changed for changed in reach.values())):
        containers.setdefault(software_in(images[one].repository), one)
    setters = {name: [path for path in reach if one in reach[path]] for name, one in containers.items()}
    if not (chosen or any(setters.values())):
        return None
    main = containers[_the_apps_image(setters, chosen)]
    # A value for one container overrides one that sets the tag of several.
    tags = sorted(
        (path for path in reach if main in reach[path]), key=lambda path: (len(reach[path]), "global" in path)
    )
    candidates = [(*path[:-1], key) for path in tags for key in _DIGEST_KEYS]
    digests = [path for path in candidates if main in changed_by(path, f"sha256:{_HASH}")]
    # The chart's own digest is that of its own tag. One that a customer sets could be that of any version.
    unknown = [path for path in digests if not dig(defaults, *path)]
    # A tag that the customer has set beside a digest says which version that is. The chart's own tag does not.
    has_own_tag = any(dig(defaults, *path) for path in tags)
    name = software_in(images[main].repository).replace(".", r"\.")
    return ImageTag(unknown + tags if has_own_tag else tags + unknown, digests, f"(?:^|/){name}:(.+)")


def _the_apps_image(setters: dict[str, list[ValuePath]], chosen: str | None) -> str:
    """Takes the values that set each image's tag. Raises BadInput with the candidates if the vendor must choose."""
    if chosen and chosen in setters:
        return chosen
    # Images that always have the same tag stand for each other.
    if not chosen and len(set(map(tuple, setters.values()))) == 1:
        return next(iter(setters))
    if not setters:
        raise BadInput("No image of the chart's own has the appVersion as its tag. Leave out --image.")
    problem = f"{chosen!r} is no image that has" if chosen else "Several images have"
    choices = [
        f"  --image {name}   (set by {', '.join('.'.join(path) for path in paths) or 'no value'})"
        for name, paths in sorted(setters.items())
    ]
    advice = "Name the one that your upgrade rules are about, or give --judge chart:"
    raise BadInput("\n".join([f"{problem} the appVersion as a tag. {advice}", *choices]))


def _images(workloads: dict[Identity, Manifest]) -> dict[_Container, Image]:
    return {
        _Container(identity, position): Image.parse(str(dig(container, "image")))
        for identity, workload in workloads.items()
        for position, container in enumerate(workload.containers)
    }
