"""Both programs against a real API server, through a network that fails."""

import json
import random
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from itertools import chain, repeat

import pytest

import preflight.cli
import receipt.cli
from tests.harness import marks
from tests.harness.charts import BUNDLE
from tests.harness.kube import workload
from tests.harness.proxy import AFTER, BEFORE, proxy

FILL = {"migrations": [{"id": "fill", "introducedIn": "1.2.0"}]}
# The receipt's data, whether there is a footprint, and whether the move to 2.0.0 is safe.
CLUSTERS = [
    (None, False, True),
    (None, True, False),
    ({"version": "0.9.0"}, True, False),
    ({"version": "1.4.0", "migration.fill": "running"}, True, False),
    ({"version": "1.4.0", "migration.fill": "running"}, False, False),
    ({"version": "1.4.0", "migration.fill": "complete"}, True, True),
]


@pytest.fixture
def network(api):
    with proxy(api.kubeconfig) as server:
        yield server


def actions(data):
    return Counter(event["action"] for event in json.loads(data.get("history", "[]")))


@pytest.mark.parametrize("fault", BEFORE + AFTER)
def test_fault_at_a_read_or_at_the_write_changes_neither_verdict_nor_record(api, network, check, tmp_path, fault):
    api.create(workload())
    api.put_receipt(version="1.4.0")
    # A run with no fault counts the reads. Then the first two meet the fault, and so does the write that follows them.
    check(api, "2.0.0", "--kubeconfig", network.kubeconfig(tmp_path / "clean")).ok()
    script = [fault, None] * 2 + [None] * (len(network.requests["clean"]) - 1) + [fault]
    check(api, "2.0.0", "--begin", "--kubeconfig", network.kubeconfig(tmp_path / "k", script), "--timeout=24").ok()
    assert ("PATCH", fault) in network.requests["k"]
    assert actions(api.receipt()) == {"began": 1}


@pytest.mark.parametrize("fault", ["hang", "trickle", "429", "gateway-404", "login-page"])
def test_lasting_fault_is_undecided_by_the_deadline(api, network, check, tmp_path, fault):
    kubeconfig = network.kubeconfig(tmp_path / "k", repeat(fault))
    result = check(api, "2.0.0", "--begin", "--kubeconfig", kubeconfig, "--timeout=2.5")
    assert (result.status, result.codes) == (3, {"receipt-unreadable": "undecided"})
    if fault == "429":
        assert len(network.requests["k"]) <= 4, "Retry-After was not heeded"


def overview(api, cli, kubeconfig, receipts):
    """The exit status, and the entries of `show` for a namespace with that many receipts."""
    for number in range(receipts):
        api.put_receipt(f"app{number}", version="1.4.0")
    result = cli("stack-receipt show -o json --timeout=5 -n", api.namespace, "--kubeconfig", kubeconfig)
    return result.status, result.json["receipts"]


def test_list_of_receipts_may_take_longer_than_one_deadline(api, network, cli, tmp_path):
    # Each 429 asks for a pause of a second.
    kubeconfig = network.kubeconfig(tmp_path / "k", [None, *["429", None] * 7])
    status, entries = overview(api, cli, kubeconfig, 7)
    assert (status, [entry.get("version") for entry in entries]) == (0, ["1.4.0"] * 7)


def test_cluster_that_is_lost_in_a_list_of_receipts_costs_one_deadline(api, network, cli, tmp_path):
    kubeconfig = network.kubeconfig(tmp_path / "k", chain([None, None], repeat("hang")))
    status, (read, lost, *rest) = overview(api, cli, kubeconfig, 7)
    assert (status, read["version"], len(rest)) == (3, "1.4.0", 5)
    # Whichever ends first: the command's deadline, or the socket's.
    assert re.search("no answer|timed out", lost["error"])
    assert all("Not read, because the cluster stopped answering." in entry["error"] for entry in rest)
    assert network.requests["k"].count(("GET", "hang")) < 6


@contextmanager
def shared_output():
    """For programs that run as threads. Each reconfigures a real stream, which can fail the print of another."""
    with redirect_stdout(StringIO()) as output, redirect_stderr(output):
        yield output


@pytest.mark.parametrize("runs", [60, marks.release(500)])
def test_seeded_runs_never_allow_by_accident_and_never_lose_or_double_a_record(api, network, write, tmp_path, runs):
    clusters = [random.Random(seed).choice(CLUSTERS) for seed in range(runs)]
    head = {"apiVersion": "v1", "kind": "ConfigMap"}
    api.create(
        workload(),
        *(
            head | {"metadata": {"name": f"s{seed}-upgrade-receipt"}, "data": data | {"later": "kept"}}
            for seed, (data, _, _) in enumerate(clusters)
            if data
        ),
    )
    bundle = write("bundle.yaml", BUNDLE | FILL | {"version": "2.0.0"})

    def run(seed):
        chance = random.Random(-seed)
        rate = chance.choice([0.15, 0.3, 0.6])
        script = [chance.choice(BEFORE + AFTER) if chance.random() < rate else None for _ in range(200)]
        flags = ["--kubeconfig", str(network.kubeconfig(tmp_path / f"k{seed}", script)), "--timeout=3"]
        flags += [f"--instance=s{seed}", "-n", api.namespace]
        release = [str(bundle), "--release=acme" if clusters[seed][1] else "--release=absent"]
        statuses = {"began": preflight.cli.main(["check", *release, "--begin", *flags])}
        statuses["confirmed"] = receipt.cli.main(["migration", "complete", "other", "--reason=seen", *flags])
        if statuses["began"] == 0:
            statuses["applied"] = receipt.cli.main(["write", *release, *flags])
        return statuses

    with shared_output() as output, ThreadPoolExecutor(24) as pool:
        results = list(pool.map(run, range(runs), timeout=900))
    errors = output.getvalue()
    assert not [line for line in errors.splitlines() if "The program failed" in line]
    assert "Traceback" not in errors

    stored = {found["metadata"]["name"]: found.get("data", {}) for found in api.get("configmaps")}
    for seed, ((before, _, safe), statuses) in enumerate(zip(clusters, results, strict=True)):
        after = stored.get(f"s{seed}-upgrade-receipt", {})
        assert statuses["began"] in ((0, 3) if safe else (1, 3)), seed
        assert safe or "attempt" not in after, seed
        for action, status in statuses.items():
            assert actions(after)[action] in ((1,) if status == 0 else (0, 1)), (seed, action)
        kept = {key: value for key, value in (before | {"later": "kept"} if before else {}).items() if key != "version"}
        assert kept.items() <= after.items(), seed
        assert after.get("version") == ("2.0.0" if actions(after)["applied"] else (before or {}).get("version")), seed
    met = Counter(fault for requests in network.requests.values() for _, fault in requests if fault)
    verdicts = Counter(statuses["began"] for statuses in results)
    assert (met.keys(), verdicts.keys()) == ({*BEFORE, *AFTER}, {0, 1, 3})
    print(f"{met.total()} faults; exit statuses {dict(verdicts)}")


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("step", range(3), ids=["read", "create", "patch"])
def test_writer_killed_at_any_request_leaves_all_or_nothing(api, network, write, tmp_path, step, lands):
    started = threading.Event()

    def kill(forward):
        if lands:
            forward()
        started.wait()
        writer.kill()

    command = ["stack-receipt", "write", write("b.yaml", BUNDLE | FILL | {"version": "2.0.0"}), "-n", api.namespace]
    with api.start(*command, "--kubeconfig", network.kubeconfig(tmp_path / "k", [None] * step + [kill])) as writer:
        started.set()
        assert writer.wait() == -9
    left = api.receipt()
    api.run(*command).ok()
    assert left == (api.receipt() if (step, lands) == (2, True) else {})
    assert (api.receipt()["version"], actions(api.receipt())) == ("2.0.0", {"applied": 1})


@pytest.mark.parametrize("crowd", [20, marks.release(100)])
def test_concurrent_reporters_lose_nothing(api, crowd):
    flags = ["--instance=acme", "-n", api.namespace, "--kubeconfig", str(api.kubeconfig), "--timeout=5m"]
    together = threading.Barrier(crowd)

    def report(task):
        together.wait()
        return [receipt.cli.main(["migration", verb, f"m{task}", *flags]) for verb in ("start", "complete")]

    with shared_output(), ThreadPoolExecutor(crowd) as pool:
        assert list(pool.map(report, range(crowd))) == [[0, 0]] * crowd
    tasks = [json.loads(text) for key, text in api.receipt().items() if key.startswith("migration.")]
    assert [(task["state"], "deadline" in task) for task in tasks] == [("complete", False)] * crowd


@pytest.mark.parametrize("later", [{"version": "1.4.0"}, {"version": None}], ids=["rolled back", "emptied"])
def test_checks_skipped_for_the_first_receipt_do_not_pass_for_a_changed_one(api, network, check, tmp_path, later):
    """Applying 2.0.0 again reads neither health nor the other stack. A move from 1.4.0 would fail both."""

    def change_the_receipt(_):
        api.kubectl("patch", "configmap", "acme-upgrade-receipt", "-p", json.dumps({"data": later}))

    api.create(workload())
    api.put_receipt(version="2.0.0")
    health = [{"name": "absent", "apiVersion": "apps/v1", "resource": "deployments"}]
    requires = [{"instance": "absent", "atLeast": "1.0.0"}]
    # The receipt, the marker, the footprint, and the receipt again.
    kubeconfig = network.kubeconfig(tmp_path / "k", [None, None, None, change_the_receipt])
    result = check(api, "2.0.0", "--begin", "--kubeconfig", kubeconfig, health=health, requires=requires)
    assert (result.status, result.codes) == (3, {"receipt-unwritable": "undecided"})
    assert "attempt" not in api.receipt()
