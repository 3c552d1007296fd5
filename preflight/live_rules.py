"""Where the rules on the live cluster stood in 0.1.0."""

from preflight.rules.component import components
from preflight.rules.live import health, requirements, windows

__all__ = ["components", "health", "requirements", "windows"]
