"""Copies our charts into a vendor's repository."""

from pathlib import Path

from preflight.init.changes import Plan
from receipt.errors import BadInput

_PACKAGE = Path(__file__).parents[1]
# In a wheel, and in a checkout.
_PLACES = (_PACKAGE / "snippets", _PACKAGE.parent / "chart-snippets")


def copy_charts(plan: Plan, folder: Path, *charts: str) -> None:
    source = next((place for place in _PLACES if (place / "upgrade-gate").is_dir()), None)
    if source is None:
        raise BadInput("This installation has no charts, as in the hook's image. Install upgrade-gate[init] with pip.")
    for chart in charts:
        for pattern in ("Chart.yaml", "values.yaml", "templates/*"):
            for file in sorted((source / chart).glob(pattern)):
                plan.write(folder / file.relative_to(source), file.read_bytes(), copied=True)
