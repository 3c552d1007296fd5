"""Histories whose verdict depends on what the receipt remembers. Both programs run on a receipt file."""

import json
import sys
from pathlib import Path

import pytest
import yaml

from tests.harness.charts import BUNDLE

M = {"id": "m", "introducedIn": "1.2.0"}
IRREVERSIBLE = {"irreversible": True}


class Shop:
    """Keyword arguments are added to a release's bundle."""

    def __init__(self, cli, write):
        self.cli, self.write = cli, write
        self.settings = {}

    def _release(self, version, fields):
        bundle = self.write("bundle.yaml", BUNDLE | {"version": version} | fields)
        return [bundle, "--receipt=r.yaml", "--settings", self.write("settings.yaml", self.settings)]

    def gate(self, version, *flags, **fields):
        return self.cli("stack-preflight check --begin -o json", *self._release(version, fields), *flags)

    def record(self, version, **fields):
        self.cli("stack-receipt write", *self._release(version, fields)).ok()

    def upgrade(self, version, **fields):
        self.gate(version, **fields).ok()
        self.record(version, **fields)

    def refusals(self, version, *flags, **fields):
        return [code for code, severity in self.gate(version, *flags, **fields).codes.items() if severity == "refusal"]

    def report(self, *verbs):
        for verb in verbs:
            self.cli(f"stack-receipt migration {verb} m --receipt=r.yaml").ok()

    def patch(self, key, text):
        manifest = yaml.safe_load(Path("r.yaml").read_text())
        manifest["data"][key] = text
        self.write("r.yaml", manifest)

    def shown(self):
        return self.cli("stack-receipt show --receipt=r.yaml -o json").ok().json


@pytest.fixture
def shop(cli, write):
    return Shop(cli, write)


@pytest.mark.parametrize("targets", [["3.0.0"] * 3, ["3.0.0", "3.0.1", "3.0.0"]])
def test_refused_rollback_is_refused_however_often_it_is_tried(shop, targets):
    shop.record("1.0.0")
    for target in targets:
        assert shop.refusals(target, "--rollback", "--revision=2") == ["major-skipped"]


def test_refused_upgrade_does_not_pass_as_a_rollback(shop):
    shop.record("1.0.0")
    assert shop.refusals("3.0.0") == shop.refusals("3.0.0", "--rollback") == ["major-skipped"]


@pytest.mark.parametrize("by_hand", [False, True])
def test_irreversible_migration_that_was_reset_did_start(shop, by_hand):
    shop.record("1.2.0", migrations=[M | IRREVERSIBLE])
    if by_hand:
        shop.patch("migration.m", "failed")
    else:
        shop.report("start", "fail")
    shop.report("reset", "reset")
    assert shop.refusals("1.1.0") == ["migration-irreversible"]


@pytest.mark.parametrize("move", [Shop.upgrade, Shop.record], ids=["gated", "writer only"])
@pytest.mark.parametrize("late", [["complete"], ["progress", "complete"]])
def test_void_report_stays_void(shop, move, late):
    shop.record("1.2.0", migrations=[M])
    shop.report("start")
    move(shop, "1.1.0")
    shop.report(*late)
    move(shop, "1.2.0", migrations=[M])
    assert shop.refusals("2.0.0", migrations=[M]) == ["migration-incomplete"]
    shop.report("start", "complete")
    assert shop.refusals("2.0.0", migrations=[M]) == []


def test_new_run_counts_even_if_it_ends_before_a_lone_writer_records_the_way_back_up(shop):
    shop.record("1.2.0", migrations=[M])
    shop.record("1.1.0")
    shop.report("start", "progress", "complete")
    shop.record("1.2.0", migrations=[M])
    assert shop.refusals("2.0.0", migrations=[M]) == []


def test_prerelease_that_declares_a_migration_has_it(shop):
    migrations = [{"id": "m", "introducedIn": "2.0.0"} | IRREVERSIBLE]
    shop.record("2.0.0-rc.1", migrations=migrations)
    shop.report("complete")
    shop.upgrade("2.0.0-rc.1", migrations=migrations)
    shop.upgrade("2.0.0-rc.2", migrations=migrations)
    assert shop.refusals("2.0.0-beta.1") == ["migration-irreversible"]
    assert "migration-irreversible" in shop.refusals("1.9.0")


@pytest.mark.parametrize(("back", "state"), [("2.1.0-rc.1", "complete"), ("2.0.0", "pending")])
def test_reversible_migration_of_a_prerelease_is_undone_only_by_a_release_without_it(shop, back, state):
    migrations = [{"id": "m", "introducedIn": "2.1.0"}]
    shop.record("2.1.0-rc.2", migrations=migrations)
    shop.report("complete")
    shop.upgrade(back, migrations=migrations if "rc" in back else [])
    assert shop.shown()["migrations"]["m"]["state"] == state


def test_data_that_was_born_in_the_new_form_cannot_go_back(shop):
    migrations = [{"id": "m", "introducedIn": "2.3.0", "requiredBefore": "2.4.0"} | IRREVERSIBLE]
    shop.record("2.5.0", migrations=migrations)
    assert shop.refusals("2.0.0") == ["migration-irreversible"]
    assert shop.refusals("2.3.0", migrations=migrations) == []


def test_waiver_in_values_serves_one_move_with_its_retries(shop):
    shop.record("2.0.0")
    waiver = {"code": "downgrade", "to": "1.1.0", "reason": "restored Monday's backup"}
    shop.settings = {"waivers": [waiver]}
    shop.gate("1.1.0").ok()
    shop.upgrade("2.0.0")  # As --atomic does after a failure.
    shop.upgrade("1.1.0")
    shop.upgrade("2.0.0")
    again = shop.gate("1.1.0")
    assert (again.codes, "new reason" in again.json["notes"][0]) == ({"downgrade": "refusal"}, True)
    shop.settings = {"waivers": [waiver | {"reason": "restored Friday's backup"}]}
    shop.upgrade("1.1.0")


def test_adoption_for_another_target_proves_an_installation(cli, write):
    settings = write("s.yaml", {"adopt": {"version": "1.0.0", "to": "3.0.0", "reason": "lost"}})
    result = cli("stack-preflight check --from=fresh --stack-version=3.0.1 --settings", settings, write("b", BUNDLE))
    result.failed("receipt-missing", "The adoption in values is for the move to 3.0.0")


def test_task_that_reports_its_progress_and_then_dies_has_failed(shop, cli):
    progress = [Path(sys.executable).parent / "stack-receipt", "migration", "progress", "m", "--receipt=r.yaml"]
    for verb in ("progress", "start"):
        script = " ".join(map(str, progress)).replace("progress", verb) + "; exit 1"
        assert cli("stack-receipt migration run m --by job1 --receipt=r.yaml -- sh -c", script).status == 1
        assert shop.shown()["migrations"]["m"]["state"] == "failed"


@pytest.mark.parametrize("recorded", [True, False], ids=["recorded", "attempted"])
def test_stricter_of_the_installed_and_the_targets_downgrade_applies(shop, recorded):
    shop.record("2.3.0")
    (shop.upgrade if recorded else shop.gate)("2.5.0", policy={"downgrade": "never"})
    assert shop.refusals("2.4.0") == ["downgrade"]


def test_installed_policy_does_not_outlive_its_release_under_a_writer_that_does_not_know_it(shop):
    shop.record("2.5.0", policy={"downgrade": "never"})
    shop.patch("version", "2.6.0")
    assert shop.refusals("2.4.0") == []


def test_route_after_a_waived_jump_finishes_that_jump(shop):
    shop.record("1.1.0")
    shop.settings = {"waivers": [{"code": "major-skipped", "to": "3.0.0", "reason": "no data"}]}
    shop.gate("3.0.0").ok()
    shop.settings = {}
    report = shop.gate("3.0.1").json
    assert report["summary"].endswith("Apply 3.0.0 again first.")
    assert [(hop["atLeast"], hop["below"]) for hop in report["route"]] == [("3.0.0", "3.0.1")]
    shop.upgrade("3.0.0")
    shop.upgrade("3.0.1")


def test_route_names_nothing_below_what_may_be_running(shop):
    shop.record("1.1.0")
    shop.gate("2.5.0").ok()
    assert [hop["atLeast"] for hop in shop.gate("3.0.0").json["route"]] == ["2.5.0"]


def test_adoption_holds_for_the_hops_of_its_route(shop, write):
    write("r.yaml", {"kind": "ConfigMap"})
    shop.settings = {"adopt": {"version": "1.1.0", "to": "3.0.0", "reason": "lost"}}
    assert shop.refusals("3.0.0") == ["major-skipped"]
    shop.upgrade("2.0.0")
    shop.upgrade("3.0.0")


@pytest.mark.parametrize("text", ["Complete", " COMPLETE\n", '{"state": "Complete"}'])
def test_state_is_read_in_any_letter_case(shop, text):
    shop.record("1.2.0", migrations=[M])
    shop.patch("migration.m", text)
    shop.gate("2.0.0", migrations=[M]).ok()


@pytest.mark.parametrize("text", ["done", '{"state": "done"}'])
def test_report_that_makes_no_sense_holds_only_what_needs_that_migration(shop, text):
    shop.record("1.2.0", migrations=[M | IRREVERSIBLE])
    shop.patch("migration.m", text)
    shop.upgrade("1.2.1", migrations=[M | IRREVERSIBLE])
    held = shop.gate("2.0.0", migrations=[M]).failed("'done' is not one of pending, running, complete, failed")
    assert held.codes == {"migration-incomplete": "undecided"}
    assert shop.refusals("1.1.0") == ["migration-irreversible"]
    assert shop.shown()["migrations"]["m"]["shownAs"] == "unknown"
    assert yaml.safe_load(Path("r.yaml").read_text())["data"]["migration.m"] == text
    shop.report("complete")
    shop.gate("2.0.0", migrations=[M]).ok()


def test_waiver_that_makes_no_sense_lifts_nothing_and_holds_nothing(shop):
    shop.record("1.2.0")
    shop.patch("waiver.mine", json.dumps({"code": "major-skipped", "to": "3.0.0"}))
    refused = shop.gate("3.0.0")
    assert (refused.status, "waiver.mine: reason: is missing" in refused.json["notes"][0]) == (1, True)
    shop.upgrade("1.2.1")


@pytest.mark.parametrize("command", ["complete bakfill", "wait bakfill --timeout=0.1s", "run bakfill"])
def test_report_on_an_undeclared_migration_is_kept_with_a_warning(shop, cli, command):
    shop.record("1.2.0", migrations=[M | {"id": "backfill"}])
    result = cli(f"stack-receipt migration {command} --receipt=r.yaml -- true")
    assert "WARNING: the receipt declares no migration 'bakfill'. It declares: backfill." in result.err
    assert ("bakfill" in shop.shown()["migrations"]) == ("wait" not in command)
    assert "WARNING" not in cli("stack-receipt migration complete backfill --receipt=r.yaml").err


def test_adopting_the_recorded_version_closes_an_attempt_or_says_why_not(shop, cli):
    shop.record("1.1.0")
    shop.gate("2.0.0").ok()
    cli("stack-receipt adopt 1.1.0 --reason=seen --receipt=r.yaml").failed("move to 2.0.0", "--replace")
    cli("stack-receipt adopt 1.1.0 --reason=seen --receipt=r.yaml --replace").ok()
    assert shop.shown()["attempt"] is None


def saved(name, version="1.2.0"):
    metadata = {"name": f"{name}-upgrade-receipt", "namespace": "shop"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"version": version}}


def test_list_of_one_receipt_is_read_and_stays_a_list(shop, write):
    write("r.yaml", {"apiVersion": "v1", "kind": "List", "items": [saved("prod")]})
    shop.upgrade("1.3.0")
    assert yaml.safe_load(Path("r.yaml").read_text())["items"][0]["data"]["version"] == "1.3.0"


def test_list_of_several_receipts_needs_an_instance(cli, write):
    write("r.yaml", {"kind": "List", "items": [saved("prod"), saved("test", "2.0.0")]})
    cli("stack-receipt show --receipt=r.yaml").failed("holds 2 receipts", "shop/prod, shop/test", "--instance")
    assert cli("stack-receipt show --receipt=r.yaml --instance=test -o json").json["version"] == "2.0.0"
    write("r.yaml", {"kind": "List", "items": []})
    assert cli("stack-receipt show --receipt=r.yaml").failed("holds no receipt").status == 3


def test_remedies_name_the_receipt_that_the_file_was_saved_from(shop, write):
    write("r.yaml", saved("prod"))
    shop.gate("2.0.0", migrations=[M]).failed("kubectl -n shop patch configmap prod-upgrade-receipt")
