"""A bundle with more barriers than it declares, or with none, as the tools need it to plan a route."""

from dataclasses import replace

from receipt.bundle import Bundle
from receipt.policy import Barrier


def with_barriers_of(later: Bundle, bundle: Bundle) -> Bundle:
    """Adds the barriers of a later release, both the policy's and the chart's. A published release cannot know them."""
    policy = replace(bundle.policy, barriers=_joined(bundle.policy.barriers, later.policy.barriers))
    return replace(bundle, policy=policy, chart_barriers=_joined(bundle.chart_barriers, later.chart_barriers))


def _joined(own: tuple[Barrier, ...], later: tuple[Barrier, ...]) -> tuple[Barrier, ...]:
    known = {barrier.version for barrier in own if barrier.enabled}
    return (*own, *(barrier for barrier in later if barrier.enabled and barrier.version not in known))


def without_barriers(bundle: Bundle) -> Bundle:
    """Takes out the policy's barriers, which would hide the hops before them. The hop that crosses one is refused."""
    step = "any" if bundle.policy.step == "none" else bundle.policy.step
    return replace(bundle, policy=replace(bundle.policy, step=step, barriers=()))
