"""Series of releases with random policies, the same for the same seed."""

import random


def series(seed, length):
    """For each version, the fields of its bundle."""
    chance = random.Random(seed)
    policy = {
        "receiptsSince": "1.1.0",
        "step": chance.choice(["major", "minor"]),
        "downgrade": chance.choice(["within-major", "within-minor"]),
    }
    major, minor, stops, migrations = 1, 1, [], []
    releases = {"1.1.0": {"policy": policy}}
    while len(releases) < length:
        major, minor = chance.choice([(major + 1, 0), (major, minor + 1)])
        version = f"{major}.{minor}.0"
        addition = chance.choice(["stop", "migration", None])
        if addition == "stop":
            stops = [*stops, {"version": f"{major}.{minor}", "reason": "rewrites the index"}]
        if addition == "migration":
            migration = {"id": f"fill-{major}-{minor}", "introducedIn": version, "irreversible": chance.random() < 0.5}
            migrations = [*migrations, migration]
        releases[version] = {"policy": policy | {"stops": stops}, "migrations": migrations}
    return releases


def tasks(version, fields):
    """The templates of the migrations that a release runs."""
    major = version.partition(".")[0]
    return [
        f'{{{{ include "upgrade-gate.v1.migration" (dict "context" . "id" "{migration["id"]}" '
        '"container" (dict "image" "busybox:1.37" "command" (list "sleep" .Values.seconds))) }}'
        for migration in fields.get("migrations", [])
        if migration["introducedIn"].partition(".")[0] == major
    ]
