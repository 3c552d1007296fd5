"""Commands from the docs, to be run as printed."""

from tests.harness import tools


def command(page, containing, namespace):
    """The one kubectl command of a page that contains a phrase, for another namespace than the examples have."""
    lines = (tools.ROOT / "docs" / page).read_text().splitlines()
    (line,) = (line for line in lines if line.startswith("kubectl ") and containing in line)
    return line.replace("-n shop", f"-n {namespace}")
