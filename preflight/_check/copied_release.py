"""Says what to do with a release that was restored into another namespace than Helm's record of it names."""

from preflight._report.commands import command
from receipt.errors import Unreadable


def copied_release(release: str, original: str, copy: str) -> Unreadable:
    values = f"{release}-values.yaml"
    save = command("helm", "get", "values", release, "-n", copy, "-o", "yaml")
    forget = command("kubectl", "-n", copy, "delete", "secret", "--selector", f"owner=helm,name={release}")
    install = command("helm", "install", release, "CHART", "-n", copy, "-f", values, "--take-ownership")
    return Unreadable(
        f"The release {release} in the namespace {copy} is a copy: Helm's record of it names the namespace {original}. "
        f"Helm would change objects in {original}, so the gate has stopped. No workload was changed.",
        f"Do not uninstall or roll back the copy, because that too would act on {original}.\n"
        f"Save its values:{save} > {values}\n"
        f"Make Helm forget the copied revisions, which changes no workload:{forget}\n"
        "Install the version that runs there, as CHART, and then upgrade as usual. "
        f"This needs Helm 3.17 or later. With Helm 4, add --force-conflicts to both:{install}",
    )
