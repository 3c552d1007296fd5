"""Plans what `init CHART` changes."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from receipt.document import FieldPath, read_document
from receipt.errors import BadInput
from receipt.version import Version
from stack_tools.helm.charts import GATE_TEMPLATE, as_name, bundle_content, read_source, version_or_none
from stack_tools.helm.rendering import NotRendered, load_values, render
from stack_tools.init.chart_survey import NAMESPACE, RELEASE, ChartMetadata, Survey, survey_chart
from stack_tools.init.dependency import (
    PACKAGE,
    add_dependency,
    check_repository,
    dependencies_file,
    dependencies_in,
    stand_in_for_download,
)
from stack_tools.init.filters import extend_schema, fix_helmignore, warn_of_gitignore
from stack_tools.init.hook_image import check_names_image, check_registry, image_argument, with_registry
from stack_tools.init.main_branch import STAND_IN, make_a_release_of
from stack_tools.init.plan import InitOptions, Plan, show_and_apply, text_of
from stack_tools.init.yaml_edits import edited, spelled
from stack_tools.manifests import ValuePath, dig
from stack_tools.member_charts import MemberChart

_INCLUDE = re.compile(rf"(include|template)\s+{GATE_TEMPLATE}")
_GUARD, _PRECHECK = "upgrade-gate.v1.guard", "upgrade-gate.v1.precheck"
_TEMPLATE = "templates/upgrade-gate.yaml"
_FOR_A_MEMBER = (
    "Its tasks report to a stack, so it gets the library and no gate. Name your image under upgradeGate.image in its "
    "values. Then publish it, and run `stack-preflight init --helmfile` to declare its migrations."
)
_OTHER_WAY = "The library is copied into charts/. To copy nothing, run init with `--repository URL`."
_BY_HAND = (
    "Nothing was written. Correct that and run init again, or add the gate by hand, as docs/vendor/adoption.md shows."
)


def init_chart(options: InitOptions) -> int:
    for_a_helmfile = {
        "--environment": options.environments,
        "--namespace": options.namespace,
        "--instance": options.instance,
        "--prune": options.prune,
        "--no-pull": options.no_pull,
    }
    for flag, value in for_a_helmfile.items():
        if value:
            raise BadInput(f"{flag} is for --helmfile. Leave it out for a chart.")
    if options.repository is not None:
        check_repository(options.repository)
    if options.registry is not None:
        check_registry(options.registry)
    if options.registry and options.no_hooks:
        raise BadInput("--registry names the image of the hooks, and --no-hooks needs none. Leave out one of them.")
    return show_and_apply(_plan(options), options, yes=True)


def _plan(options: InitOptions) -> Plan:
    folder = Path(options.folder)
    chart = _read_chart(folder, options)
    plan = Plan()
    add_dependency(plan, folder, options.repository)
    if any(write.copied for write in plan.writes):
        plan.notes.append(_OTHER_WAY)
    extend_schema(plan, folder / "values.schema.json")
    includes = [
        file for file in sorted(folder.glob("templates/**/*")) if file.is_file() and _INCLUDE.search(text_of(file))
    ]
    # Its tasks report to the receipt of a stack, whose gate is another release.
    tasks = MemberChart.read(str(folder)).own_includes
    is_member = not includes and any(keys.keys() & {"instance", "receiptNamespace"} for keys in tasks)
    shapes_gate = options.stack or options.stack_version or options.judge or options.image or options.plural
    try:
        if is_member and (shapes_gate or options.no_hooks or options.registry):
            raise BadInput(f"{folder} is a member of a stack, and gets no gate. Leave out the flags that shape one.")
        if is_member:
            plan.notes.append(_FOR_A_MEMBER)
        elif not includes:
            _add_gate(plan, folder, chart, options)
        elif shapes_gate:
            flags = "--stack, --stack-version, --judge, --image and --plural"
            raise BadInput(f"{includes[0]} has the include already. Leave out {flags}.")
        else:
            _check_kind_of_include(plan, includes[0], no_hooks=options.no_hooks)
            _update_includes(plan, includes, options.registry)
    except NotRendered as error:
        advice = "If it needs values, give --values FILE. If it lacks dependencies, run `helm dependency build`."
        raise BadInput(f"{error}\n{advice}") from None
    # The gate works without a lock, so a vendor may ignore that.
    new_files = [write.path for write in plan.writes if write.before is None and write.path.suffix != ".lock"]
    downloads = [folder / PACKAGE] if options.repository else []
    fix_helmignore(plan, folder, [*new_files, *downloads, folder / "bundle.yaml"])
    _check_renders(plan, folder, options.values, chart.dev_version, needs_gate=not (includes or is_member))
    warn_of_gitignore(plan, folder, new_files)
    return plan


def _check_kind_of_include(plan: Plan, path: Path, *, no_hooks: bool) -> None:
    """Compares the include with --no-hooks. It is the vendor's own file, so `init` only says how to change it."""
    is_precheck = f'"{_PRECHECK}"' in text_of(path)
    if no_hooks and not is_precheck:
        raise BadInput(f"{path} includes the hooks. Leave out --no-hooks, or include {_PRECHECK} there instead.")
    if is_precheck and not no_hooks:
        plan.notes.append(f"{path} has only the precheck. To add the hooks, include {_GUARD} there, with your image.")


def _update_includes(plan: Plan, includes: list[Path], registry: str | None) -> None:
    """Names the registry, and replaces an include of `hooks`, which only libraries up to 0.3.0 define."""
    if registry:
        check_names_image(includes)
    for path in includes:
        text = text_of(path).replace('"upgrade-gate.v1.hooks"', f'"{_GUARD}"')
        text = with_registry(text, registry) if registry else text
        plan.write(path, text.encode(errors="surrogateescape"))


def _read_chart(folder: Path, options: InitOptions) -> ChartMetadata:
    if not (folder / "Chart.yaml").is_file():
        raise BadInput(f"{folder}: is no folder with a Chart.yaml. Name the chart's source, and not a package.")
    fields = read_document(str(folder / "Chart.yaml")).value
    if dig(fields, "type") == "library":
        raise BadInput(f"{folder}: is a library chart, which nobody installs. Name a chart that uses it.")
    source = read_source(str(folder))
    if not (source.name and source.version):
        raise BadInput(f"{folder / 'Chart.yaml'}: has no name. Add one.")
    app_version = version_or_none(fields.get("appVersion"))
    dev_version = None
    if (options.judge == "app" or options.image) and not app_version:
        dev_version = fields.get("appVersion")
        if not (dev_version and isinstance(dev_version, str)):
            raise BadInput(f"{folder / 'Chart.yaml'}: has no appVersion. Set one, or give --judge chart.")
    defaults = load_values(text_of(folder / "values.yaml")) if (folder / "values.yaml").exists() else None
    return ChartMetadata(
        str(folder),
        str(source.name),
        source.version,
        app_version,
        defaults,
        options.judge,
        options.image,
        options.plural,
        dev_version,
    )


def _survey(plan: Plan, chart: ChartMetadata, stack: str, options: InitOptions) -> Survey:
    """Surveys a copy of the chart as its customers will get it: with the library, and with a version."""
    with _changed_copy(plan, Path(chart.path), chart.dev_version) as copy:
        released = chart._replace(app_version=STAND_IN, judge="app") if chart.dev_version else chart
        try:
            return survey_chart(
                released._replace(path=str(copy)), stack, options.values, has_hooks=not options.no_hooks
            )
        except NotRendered as error:
            raise NotRendered(chart.path, error.cause) from None


def _add_gate(plan: Plan, folder: Path, chart: ChartMetadata, options: InitOptions) -> None:
    if os.path.lexists(folder / _TEMPLATE):
        raise BadInput(f"{folder / _TEMPLATE}: exists, and does not include the gate. Rename it.")
    path = folder / "bundle.yaml"
    own = _own_bundle(path) if path.exists() else {}
    if own and (options.stack or options.stack_version):
        raise BadInput(f"{path} exists, and is kept. Leave out --stack and --stack-version, or edit it.")
    stack = str(own.get("stack") or options.stack or as_name(chart.name))
    if not stack:
        raise BadInput(f"The chart's name, {chart.name!r}, gives the stack none. Give --stack.")

    if "footprint" in own and (options.image or options.plural):
        raise BadInput(f"{path} has a footprint, and is kept. Leave out --image and --plural, or edit it.")

    if "footprint" in own:
        survey = Survey(by_app_version=chart.judge == "app", notes=[f"{path} was there already, and is kept as it is."])
    elif own:
        # Its rules are in the chart's versions, unless the vendor says otherwise.
        chart = chart._replace(judge=chart.judge or ("chart" if own.keys() & {"legacyMarker", "version"} else None))
        survey = _survey(plan, chart, stack, options)
        if own.keys() & {"legacyMarker", "version"}:
            survey.legacy_marker = None
        plan.write(path, edited(path.read_bytes(), _surveyed_fields(survey, own.get("vars"))))
    else:
        survey = _survey(plan, chart, stack, options)
        # With no marker, there must be a line of releases that lets in a cluster of unknown version.
        own_version = chart.app_version if survey.by_app_version else chart.version
        since = options.stack_version or (None if survey.legacy_marker else own_version)
        if not (since or survey.legacy_marker):
            raise BadInput("The chart shows its version nowhere. Give --stack-version with your next app version.")
        fields = _surveyed_fields(survey, None)
        if since and not survey.legacy_marker:
            survey.notes += _advice_with_no_marker(
                since, is_given=bool(options.stack_version), no_hooks=options.no_hooks
            )
            record = "app" if survey.by_app_version else "chart"
            fields = fields if options.no_hooks else {("legacyMarker",): {"helm": record}, **fields}
        plan.write(path, edited(_new_bundle(stack, since, has_tag=bool(survey.tag_paths)), fields))
    plan.notes.append(_which_version(survey))
    if chart.dev_version:
        plan.notes.append(
            f"While the appVersion is {chart.dev_version}, the gate judges nothing. "
            "Each release must replace it with a version, and so must an image's tag in values.yaml."
        )
    if survey.legacy_marker:
        plan.notes.append("Check that your oldest releases match the footprint and have the legacyMarker too.")
    plan.write(folder / _TEMPLATE, _template(folder, survey, chart.dev_version, options))
    plan.notes += survey.notes
    if survey.components and "components" not in own:
        plan.notes.append(survey.components)
    if options.no_hooks:
        plan.notes.append(f"The precheck cannot judge `helm rollback`, or a sync by Argo CD. {_GUARD} can.")
    elif not options.registry:
        plan.notes.append("Push the hook's image where your customers pull from, and run init again with --registry.")


def _which_version(survey: Survey) -> str:
    if not survey.by_app_version:
        return "The gate judges the chart's version. For your app's, undo these changes and add --judge app."
    sources = [f"the value {'.'.join(path)}" for path in survey.tag_paths] + ["the appVersion"]
    return (
        f"The gate judges the app version: {', or else '.join(sources)}. Write bundle.yaml in app versions. "
        "For chart versions, undo these changes and add --judge chart."
    )


def _own_bundle(path: Path) -> dict[str, object]:
    try:
        return bundle_content(read_document(str(path)))
    except BadInput as error:
        raise BadInput(f"{error}\nIf that file belongs to another tool, rename it. The gate needs its name.") from None


def _new_bundle(stack: str, since: Version | None, *, has_tag: bool) -> bytes:
    lines = [
        "# What the upgrade gate knows of this release. By default, a customer must install each major in turn.",
        f"stack: {spelled(stack)}",
    ]
    if since or has_tag:
        lines.append("policy:")
    if has_tag:
        lines += ["  # A tag such as 1.5.0-alpine counts as 1.5.0.", "  suffixes: ignore"]
    if since:
        lines += ["  # The first release that writes a receipt.", f'  receiptsSince: "{since}"']
    return "\n".join([*lines, ""]).encode()


def _surveyed_fields(survey: Survey, own_vars: object) -> dict[FieldPath, object]:
    fields: dict[FieldPath, object] = {}
    defaults = {name: default for name, (default, _) in survey.variables.items() if not dig(own_vars, name)}
    if own_vars:
        fields |= {("vars", name): default for name, default in defaults.items()}
    elif defaults:
        fields["vars",] = defaults
    if survey.legacy_marker:
        fields["legacyMarker",] = survey.legacy_marker
    return fields | {("footprint",): survey.footprint}


def _advice_with_no_marker(since: Version, *, is_given: bool, no_hooks: bool) -> list[str]:
    record = "" if no_hooks else "the gate reads Helm's own record. Where there is none, as under Argo CD, "
    notes = [
        f"The chart shows its version nowhere, so {record}old installations enter {since.major}.x unchecked, and get "
        f"their receipt there. Publish a {since.major}.x with the gate before the next major."
    ]
    if not is_given:
        notes.append(f"If {since} is published already, set receiptsSince in bundle.yaml to your next release.")
    return notes


def _template(folder: Path, survey: Survey, dev_version: str | None, options: InitOptions) -> str:
    arguments = ['"context" .']
    comment = "Refuses the upgrades that bundle.yaml does not allow."
    if not options.no_hooks:
        arguments.append(image_argument(options.registry))
        values = folder / "values.yaml"
        if values.exists() and re.search(r"^imagePullSecrets:", text_of(values), re.MULTILINE):
            arguments.append('"imagePullSecrets" .Values.imagePullSecrets')
    if survey.tag_paths:
        choices = " | default ".join([*map(_value_at, survey.tag_paths), ".Chart.AppVersion"])
        arguments.append(f'"version" ({choices} | toString)')
    elif survey.by_app_version:
        arguments.append('"version" .Chart.AppVersion')
    if survey.digest_paths:
        choices = " | default ".join([*map(_value_at, survey.digest_paths), '""'])
        arguments.append(f'"digest" ({choices} | toString)')
    if dev_version:
        arguments.append(f'"devVersion" {json.dumps(dev_version)}')
    if survey.variables:
        pairs = [f'\n    "{name}" {_value_at(path)}' for name, (_, path) in survey.variables.items()]
        arguments.append(f'"vars" (dict{"".join(pairs)})')
    include = f'include "{_PRECHECK if options.no_hooks else _GUARD}" (dict ' + "\n  ".join(arguments) + ")"
    return "{{- /* " + comment + " */}}\n{{ " + include + " }}\n"


def _value_at(path: ValuePath) -> str:
    """The template expression for a value. It gives nil where a parent is missing."""
    expression = ".Values"
    for key in path:
        if expression == ".Values":
            expression = f".Values.{key}" if key.isidentifier() else f'(index .Values "{key}")'
        elif key.isidentifier():
            expression = f"{expression}.{key}" if expression.endswith(")") else f"({expression}).{key}"
        else:
            expression = f'(index ({expression} | default dict) "{key}")'
    return expression


def _check_renders(
    plan: Plan, folder: Path, values: Sequence[str], dev_version: str | None, *, needs_gate: bool
) -> None:
    """Renders a copy that has the changes, so that a chart which they would break is left alone."""
    if plan.is_empty:
        return
    with _changed_copy(plan, folder, dev_version) as copy:
        setting = {"upgradeGate": {"timeoutSeconds": 60}}
        try:
            gate = render(str(copy), values, release=RELEASE, namespace=NAMESPACE, overrides=setting).gate
        except NotRendered as error:
            raise BadInput(f"{folder}: Helm could not render it with the gate: {error.cause}\n{_BY_HAND}") from None
    if needs_gate and not gate:
        raise BadInput(f"{folder}: Helm would leave the gate out. Look for the cause in .helmignore.\n{_BY_HAND}")
    if needs_gate and gate:
        gate.options.read_release(gate.bundle_file, gate.settings_file)


@contextmanager
def _changed_copy(plan: Plan, folder: Path, dev_version: str | None) -> Iterator[Path]:
    """A copy of the chart with the changes so far. That of a main branch is made a release, which alone has a gate."""
    with tempfile.TemporaryDirectory(prefix="upgrade-gate-") as scratch:
        copy = _copy_with_neighbours(folder.resolve(), Path(scratch, "root"))
        trial = Plan(deletions=[copy / path.relative_to(folder) for path in plan.deletions])
        for write in plan.writes:
            trial.write(copy / write.path.relative_to(folder), write.after)
        trial.apply()
        stand_in_for_download(copy)
        if dev_version:
            make_a_release_of(copy, dev_version)
        yield copy


def _copy_with_neighbours(folder: Path, root: Path) -> Path:
    """Copies the chart to the same path below `root`, and links its file:// dependencies where it expects them."""
    copy = root / folder.relative_to(folder.anchor)
    try:
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns(".git"), copy_function=shutil.copyfile)
    except OSError as error:
        raise BadInput(f"{folder}: could not be read: {error}. Check its links and permissions.") from None
    for entry in dependencies_in(dependencies_file(folder)):
        scheme, _, path = str(entry.get("repository")).partition("://")
        link = Path(os.path.normpath(copy / path))
        if scheme == "file" and link.parent.resolve().is_relative_to(root.resolve()) and not os.path.lexists(link):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(folder / path)
    return copy
