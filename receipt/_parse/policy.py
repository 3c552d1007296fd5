"""From the `policy` of a bundle, or the same fields of a component, to a Policy."""

from dataclasses import replace

from receipt._parse.fields import Fields
from receipt.bundle import Blocked, Policy, Stop
from receipt.version import Version


def parse_policy(entry: Fields) -> Policy:
    raw = entry.raw
    step = raw.get("step", "major")
    for key in ("maxSteps", "lines"):
        if key in raw and step in ("any", "none"):
            raise entry.error(key, f"has no meaning under 'step: {step}'. Remove it, or set step to major or minor.")
    if "url" in raw and step != "none":
        raise entry.error("url", "is the page for 'step: none'. Move it to a stop or a barrier.")
    policy = Policy(
        step=step,
        downgrade=raw.get("downgrade", "within-major"),
        blocked=tuple(
            Blocked(bad.version("version"), bad.prose("reason"), bad.raw.get("url")) for bad in entry.entries("blocked")
        ),
        receipts_since=entry.version("receiptsSince") if "receiptsSince" in raw else None,
        max_steps=int(raw.get("maxSteps", 1)),
        ignores_suffixes=raw.get("suffixes") == "ignore",
        url=raw.get("url"),
    )
    if raw.keys() & {"lines", "barriers"}:
        from receipt._parse.lines_and_barriers import parse_barriers, parse_lines

        policy = replace(policy, lines=parse_lines(entry, step), barriers=parse_barriers(entry))
    stops = [(stop.applies, _stop(stop, policy)) for stop in entry.entries("stops", unique="version")]
    return replace(policy, stops=tuple(stop for applies, stop in stops if applies))


def check_has_a_line(entry: Fields, key: str, policy: Policy, start: Version, end: Version) -> None:
    """Raises if no listed line is in a range that a cluster must run. A range outside the list is trusted."""
    lines = policy.lines
    is_within_list = lines and lines[0].start < start and end <= lines[-1].start
    if is_within_list and not any(line.start < end and start < line.end for line in lines):
        raise entry.error(key, f"no line of `lines` has a release from {start} and below {end}. Correct one of them.")


def _stop(entry: Fields, policy: Policy) -> Stop:
    raw = entry.raw
    start, end = entry.version("version"), None
    if policy.ignores_suffixes and start.is_prerelease:
        raise entry.error("version", f"has a suffix, which 'suffixes: ignore' does not count. Write {start.core}.")
    if "through" in raw:
        last = entry.version("through")
        end = (last.next_major, last.next_minor, last.next_patch)[min(raw["through"].count("."), 2)]
        if end <= start:
            raise entry.error("through", f"{raw['through']} is below the stop's version, {raw['version']}. Swap them.")
    stop = Stop(raw["version"].removeprefix("v"), start, entry.prose("reason"), end, raw.get("when"), raw.get("url"))
    check_has_a_line(entry, "version", policy, start, stop.below)
    return stop
