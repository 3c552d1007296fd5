"""Keeps the programs of a whole cluster running, as systemd does on a real node, and notes each restart."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

from tests.harness import tools

KEPT_LOGS = "UPGRADE_GATE_TEST_KEPT_LOGS"
# A kubelet that has just started says for some seconds that its node is not ready.
NOT_READY_SECONDS = 30


def restarts(folder):
    """Gives the notes on the cluster in a folder. They are empty unless something was started again."""
    notes = folder / "restarts.txt"
    return notes.read_text() if notes.exists() else ""


def watch(plane):
    """Starts each program again when it ends, and ends the node's programs when they hang. It never returns."""
    was_ready_at = time.monotonic()
    while True:
        time.sleep(2)
        for name, process in list(plane.processes.items()):
            if process.poll() is not None:
                log = _keep_log(plane.folder, name)
                _note(plane.folder, f"{name} ended with status {process.returncode}. Its log is {log}.")
                plane.spawn(*process.args)
        if not (reason := _why_not_ready(plane)):
            was_ready_at = time.monotonic()
        elif time.monotonic() - was_ready_at > NOT_READY_SECONDS:
            _note(plane.folder, f"The node is not ready: {reason}")
            _end(plane.processes["kubelet"])
            _end(plane.processes["containerd"])
            was_ready_at = time.monotonic()


def _why_not_ready(plane):
    """Gives the node's own reason, or None. An API server that does not answer says nothing of the node."""
    with suppress(OSError, HTTPException):
        for condition in json.loads(plane.get("/api/v1/nodes/node"))["status"]["conditions"]:
            if condition["type"] == "Ready" and condition["status"] != "True":
                return condition["message"]
    return None


def _end(process):
    """Ends a Go program. On SIGQUIT it first logs where each goroutine stands."""
    process.send_signal(signal.SIGQUIT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    process.kill()
    process.wait()


def _keep_log(folder, name):
    """Moves a log to a place that outlives the run, and gives its new path."""
    kept = Path(os.environ.get(KEPT_LOGS) or tools.CACHE / "logs")
    kept.mkdir(exist_ok=True)
    return shutil.move(folder / f"{name}.log", kept / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}.log")


def _note(folder, text):
    with open(folder / "restarts.txt", "a") as notes:
        print(time.strftime("%H:%M:%S"), text, file=notes)
