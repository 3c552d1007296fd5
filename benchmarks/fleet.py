"""Whether `fleet` scales with the number of receipts. Alone: `python -m benchmarks.fleet [ROUNDS]`."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET = 11
SIZES = (10_000, 1_000)
BUNDLE = {
    "stack": "acme",
    "version": "4.0.0",
    "vars": {"search": True},
    "policy": {"stops": [{"version": "2.3", "when": "search"}]},
    "migrations": [{"id": f"m{major}", "introducedIn": f"{major}.0.0"} for major in (1, 2, 3)],
}


def _receipt(number):
    """Each has a namespace of its own. About a third may upgrade."""
    major = number % 3 + 1
    version = f"{major}.{number % 7}.{number % 50}"
    installed = {"version": version, "digest": "d", "switches": {"search": number % 2 == 0}}
    event = {"id": str(number), "at": "2030-01-01T00:00:00Z", "by": "helm/acme", "action": "applied"}
    data = {"stack": "acme", "version": version, "digest": "d", f"migration.m{major}": "complete"}
    data |= {"installed": json.dumps(installed), "history": json.dumps([event])}
    metadata = {"name": "acme-upgrade-receipt", "namespace": f"customer-{number}"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def _folder(path, size):
    path.mkdir()
    for number in range(size):
        (path / f"{number}.json").write_text(json.dumps(_receipt(number)))
    return path


def _list(path, size):
    path.write_text(json.dumps({"kind": "List", "items": [_receipt(number) for number in range(size)]}))
    return path


def _cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(command, size):
    """Its seconds by the clock, and of CPU time."""
    clock, cpu = time.perf_counter(), _cpu_seconds()
    result = subprocess.run(command, capture_output=True, text=True)
    taken = time.perf_counter() - clock, _cpu_seconds() - cpu
    assert result.stdout.count(",allowed,") + result.stdout.count(",refused,") == size, result.stderr
    return taken


def figures(preflight, folder, rounds=3):
    """The arguments of `run.figure`, for a folder and for a List. Load disturbs CPU time less than the clock."""
    bundle = folder / "fleet-bundle.json"
    bundle.write_text(json.dumps(BUNDLE))
    for form, make in {"folder": _folder, "List": _list}.items():
        sources = {size: make(folder / f"fleet-{form}-{size}", size) for size in SIZES}
        runs = {size: [] for size in SIZES}
        for _ in range(rounds):
            for size, source in sources.items():
                runs[size].append(_run([preflight, "fleet", bundle, source, "-o", "csv"], size))
        (clock, cpu), (small_clock, small_cpu) = (map(statistics.median, zip(*runs[n], strict=True)) for n in SIZES)
        note = f"CPU {cpu:.2f} s against {small_cpu:.2f} s, clock {clock:.2f} s against {small_clock:.2f} s"
        yield f"fleet of 10,000 receipts / 1,000, in a {form}", cpu / small_cpu, "x", TARGET, note


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(sys.executable).with_name("stack-preflight")
        results = list(figures(program, Path(scratch), *map(int, sys.argv[1:])))
    for name, ratio, _, _, note in results:
        print(f"{name}: {ratio:.2f}x ({note})")
    sys.exit(any(ratio > TARGET for _, ratio, *_ in results))
