"""Plans what `init --helmfile` changes: everything the first time, and later the members and their migrations."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from receipt.document import FieldPath, parse_document, read_document
from receipt.errors import BadInput
from receipt.names import check_name, check_namespace
from receipt.version import Version
from stack_tools.helm.charts import as_name, bundle_content
from stack_tools.helmfile import (
    ROOT_FILES,
    ROOT_FOLDER,
    Helmfile,
    ReleaseValues,
    ambiguous_roots,
    files_in,
    values_of,
)
from stack_tools.init import helmfile_layout
from stack_tools.init.filters import warn_of_gitignore
from stack_tools.init.helmfile_survey import SurveyedMember, survey
from stack_tools.init.library import copy_ready_made_charts
from stack_tools.init.member_list import MemberList
from stack_tools.init.member_migrations import add_migrations
from stack_tools.init.plan import InitOptions, Plan, show_and_apply
from stack_tools.init.yaml_edits import edited

_GRANT = (
    "`verify: helm` lets the gate's and the writer's hooks read each member's Helm record, a Secret that also holds "
    "its values. The right is for those Secrets by name, and ends with the hook. `verify: label` needs none."
)


def init_helmfile(options: InitOptions) -> int:
    if options.values:
        raise BadInput("--values is for a chart. A helmfile names its own, so leave it out.")
    if options.no_hooks:
        raise BadInput("--no-hooks is for a chart. Only the hooks can check a stack's releases, so leave it out.")
    if options.judge:
        raise BadInput("--judge is for a chart. A stack has a version of its own, so leave it out.")
    if options.image or options.plural:
        raise BadInput("--image and --plural are for a chart. Leave them out.")
    if options.repository is not None:
        raise BadInput("--repository is for a chart. A helmfile gets a copy of the charts it needs, so leave it out.")
    if options.registry is not None:
        raise BadInput("--registry is for a chart. Leave it out, and set upgradeGate.image in your values.")
    return show_and_apply(_plan(options), options, yes=options.yes)


def _plan(options: InitOptions) -> Plan:
    root = _root(options.helmfile or ".")
    environments = _environments(root, options.environments)
    if any(release.role in ("gate", "writer") for one in environments for release in one.releases):
        return _update(root, environments, options)
    return _adopt(root, environments, options)


def _root(given: str) -> Path:
    path = Path(os.path.relpath(given))
    if not path.exists():
        raise BadInput(f"{given}: does not exist. Name the helmfile's root file, or its folder.")
    if path.is_file() and path.absolute().parent.name == ROOT_FOLDER:
        if len(files_in(path.parent)) > 1:
            raise BadInput(f"{given}: helmfile runs the files beside it too. Name the folder {ROOT_FOLDER}.")
        path = path.parent if path.parent.name else Path("..", ROOT_FOLDER)
    inside = [path / name for name in (*ROOT_FILES, ROOT_FOLDER) if (path / name).exists()]
    if inside and path.name != ROOT_FOLDER:
        path = inside[0]
    if path.name in ("", ".."):
        raise BadInput(f"{given}: holds no helmfile.yaml and no helmfile.d. Name the helmfile's root file.")
    for problem in ambiguous_roots(str(path)):
        raise BadInput(f"{problem.message} {problem.remedy}")
    return path


def _environments(root: Path, names: Sequence[str]) -> list[Helmfile]:
    if names:
        found = [Helmfile(str(root), name) for name in dict.fromkeys(names)]
    else:
        default = Helmfile(str(root), "default")
        try:
            declared = {name for file in default.files for name in file.state.get("environments", {})}
        except BadInput as error:
            raise BadInput(f"{error}\nIf you do not use that environment, name yours with -e.") from None
        found = [default, *(Helmfile(str(root), name) for name in sorted(declared - {"default"}))]
    used = [one for one in found if any(not release.role for release in one.releases)]
    unused = [str(one.environment) for one in found if one not in used]
    if unused and (names or not used):
        raise BadInput(f"{root}: has no releases in the environment {unused[0]}. Name yours with -e.")
    return used


def _adopt(path: Path, environments: list[Helmfile], options: InitOptions) -> Plan:
    folder = path.with_name(helmfile_layout.FOLDER)
    if (folder / "gate.yaml.gotmpl").exists():
        raise BadInput(f"{path} does not lead to the gate in {folder}. Name the root file, which lists both.")
    bundle_path = folder / "bundle.yaml"
    if bundle_path.exists():
        content = _content(bundle_path)
    elif options.stack_version:
        content = helmfile_layout.filled(
            "bundle.yaml", stack=options.stack or _name_of(path), version=options.stack_version
        ).encode()
    else:
        raise BadInput("Give --stack-version: the next release of your stack, which is the first to write a receipt.")
    bundle = _parsed(content, bundle_path)
    _must_match("--stack", options.stack, bundle["stack"])
    if not (options.stack_version or "version" in bundle):
        raise BadInput(f"{bundle_path}: has no version. Give --stack-version.")
    contexts = {one: _only_context(one) for one in environments}
    members = survey(environments, contexts)
    namespace = _namespace(members, options.namespace, bundle["stack"])

    plan = Plan()
    root = helmfile_layout.add_root(plan, path)
    by_name = {str(one.environment): context for one, context in contexts.items()}
    helmfile_layout.add_releases(plan, folder, bundle["stack"], namespace, options.instance, by_name)
    given = {"namespace": namespace or "", "": str(options.stack_version or bundle["version"])}
    listing = MemberList(bundle, dict.fromkeys(environments, given), wired=True)
    listing.update(members)
    content = add_migrations(plan, content, members, given[""], no_pull=options.no_pull)
    _write_bundle(plan, bundle_path, content, listing, options.stack_version)
    plan.write(
        folder / helmfile_layout.VARS_FILE,
        helmfile_layout.vars_file(folder, root, helmfile_layout.var_lines(listing.entries)),
    )
    _copy_charts(plan, folder / "chart-snippets")
    plan.notes.append(
        f"Push the hook's image where your customers pull from, and name it in {folder}/values.yaml.gotmpl."
    )
    return plan


def _update(root: Path, environments: list[Helmfile], options: InitOptions) -> Plan:
    writers = {one: _writer(one) for one in environments}
    writer = writers[environments[0]]
    if not writer.bundle_path or any(other.bundle_path != writer.bundle_path for other in writers.values()):
        raise BadInput(f"{writer.release.id} needs one bundle file in all environments. Give it with `set` and `file`.")
    bundle_path = Path(writer.bundle_path)
    content = _content(bundle_path)
    bundle = _parsed(content, bundle_path)
    _must_match("--stack", options.stack, bundle["stack"])
    _must_match("--namespace", options.namespace, writer.release.namespace)
    _must_match("--instance", options.instance, writer.text("instance") or bundle["stack"])
    if writer.text("version") and options.stack_version:
        _must_match("--stack-version", str(options.stack_version), writer.text("version"))

    folder = bundle_path.parent
    vars_path = folder / helmfile_layout.VARS_FILE
    values_files = [name for name in writer.release.raw.get("values", []) if isinstance(name, str)]
    wired = os.path.abspath(vars_path) in map(writer.release.file.beside, values_files)
    version = str(options.stack_version or bundle.get("version", ""))
    given = {
        one: own.variables | {"namespace": own.release.namespace, "": own.text("version") or version}
        for one, own in writers.items()
    }
    listing = MemberList(bundle, given, wired=wired)
    members = survey(environments, {one: own.release.context for one, own in writers.items()})
    listing.update(members, prune=options.prune)

    plan = Plan()
    content = add_migrations(plan, content, members, writer.text("version") or version, no_pull=options.no_pull)
    _write_bundle(plan, bundle_path, content, listing, None if writer.text("version") else options.stack_version)
    lines = helmfile_layout.var_lines(listing.entries)
    if wired or lines:
        plan.write(vars_path, helmfile_layout.vars_file(folder, root, lines))
    if lines and not wired:
        plan.notes.append(f"Add {vars_path} to the `values` of the gate, the writer and every stack-wait.")
    if not bundle.get("releases"):
        plan.notes.append("Give the writer's file `selectors: []` under `helmfiles:`, as the gate's has.")
    charts = folder / "chart-snippets"
    if writer.release.local_chart == os.path.abspath(charts / "stack-receipt"):
        _copy_charts(plan, charts)
    return plan


def _copy_charts(plan: Plan, folder: Path) -> None:
    copy_ready_made_charts(plan, folder)
    top = folder.parents[1] if len(folder.parents) > 1 else Path()
    warn_of_gitignore(plan, top, [one.path for one in plan.writes if one.before is None and folder in one.path.parents])


def _write_bundle(plan: Plan, path: Path, content: bytes, listing: MemberList, version: Version | None) -> None:
    bundle = _parsed(content, path)
    edits: dict[FieldPath, Any] = {}
    if version and str(version) != bundle.get("version"):
        edits["version",] = str(version)
    if "footprint" not in bundle:
        plan.notes.append("Check that the footprint matches your oldest releases. It tells them from a fresh cluster.")
    after = edited(content, edits | listing.footprint_edits() | listing.edits())
    if _verified_by_helm(_parsed(after, path)) - _verified_by_helm(bundle):
        plan.notes.append(_GRANT)
    plan.write(path, after)
    plan.notes += listing.notes


def _verified_by_helm(bundle: dict[str, Any]) -> set[str]:
    return {entry["name"] for entry in bundle.get("releases", []) if entry.get("verify") == "helm"}


def _content(path: Path) -> bytes:
    # For its errors, which name the cause.
    read_document(str(path))
    return path.read_bytes()


def _parsed(content: bytes, path: Path) -> dict[str, Any]:
    return bundle_content(parse_document(content, str(path)))


def _writer(environment: Helmfile) -> ReleaseValues:
    writers = [release for release in environment.releases if release.role == "writer"]
    if len(writers) != 1:
        raise BadInput(
            f"The environment {environment.environment} has {len(writers)} writers, and init needs one. "
            "Give it one release of stack-receipt, in a file that declares that environment."
        )
    return values_of(environment, writers[0])


def _must_match(flag: str, given: str | None, actual: str) -> None:
    if given and given != actual:
        raise BadInput(f"{flag} is {given}, but your files say {actual or 'nothing'}. Leave it out, or edit them.")


def _name_of(root: Path) -> str:
    folder = root.absolute().parent.resolve().name
    try:
        return check_name(as_name(folder))
    except ValueError:
        raise BadInput(f"The folder {folder!r} gives the stack no name. Give --stack.") from None


def _only_context(environment: Helmfile) -> str:
    contexts = {release.context for release in environment.releases if not release.role}
    if len(contexts) > 1:
        raise BadInput(
            f"The environment {environment.environment} uses several kubeContexts, and a stack lives in one cluster. "
            "Run init on the helmfile of each cluster."
        )
    return contexts.pop()


def _namespace(members: list[SurveyedMember], given: str | None, stack: str) -> str | None:
    """The gate's namespace. None if the kubeconfig decides for every member, and so must decide for the gate."""
    without_namespace = [member.key for member in members if not all(member.facts("namespace").values())]
    if not given and not any(namespace for member in members for namespace in member.facts("namespace").values()):
        return None
    if without_namespace:
        raise BadInput(
            f"The gate could not tell where to find {', '.join(without_namespace)}. Give each a `namespace`."
        )
    try:
        return given or check_namespace(f"{stack}-system")
    except ValueError as error:
        raise BadInput(f"{error} Give --namespace.") from None
