"""From the `policy` of a bundle, or the same fields of a component, to a Policy."""

from receipt._parse.fields import Fields
from receipt.bundle import Policy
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
        receipts_since=entry.version("receiptsSince") if "receiptsSince" in raw else None,
        max_steps=int(raw.get("maxSteps", 1)),
        ignores_suffixes=raw.get("suffixes") == "ignore",
        url=raw.get("url"),
    )
    if raw.keys() & {"lines", "barriers", "stops", "blocked"}:
        from receipt._parse.policy_lists import with_lists

        return with_lists(policy, entry)
    return policy


def check_has_a_line(entry: Fields, key: str, policy: Policy, start: Version, end: Version) -> None:
    """Raises if no listed line is in a range that a cluster must run. A range outside the list is trusted."""
    lines = policy.lines
    is_within_list = lines and lines[0].start < start and end <= lines[-1].start
    if is_within_list and not any(line.start < end and start < line.end for line in lines):
        raise entry.error(key, f"no line of `lines` has a release from {start} and below {end}. Correct one of them.")
