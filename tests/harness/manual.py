"""Commands from the manual, to be run as printed. Pass literals, since a test looks for each call."""

import re
import textwrap

from tests.harness.tools import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*/*.md"))]


def page(name):
    (found,) = (path for path in PAGES if path.name == name)
    return found


def blocks(name, language):
    found = re.findall(rf"^( *)```{language}\n(.*?)^\1```", page(name).read_text(), re.M | re.S)
    return [textwrap.dedent(text) for _, text in found]


def commands(block):
    return re.split(r"(?<!\\)\n", block.strip())


def command(name, containing, namespace="shop"):
    """The one command of a page that contains a phrase, perhaps for another namespace than the examples have."""
    (line,) = (line for block in blocks(name, "sh") for line in commands(block) if containing in line)
    return _in_namespace(line, namespace)


def script(name, containing, namespace="shop"):
    """The same for a whole block, which stops at the first command that fails."""
    (block,) = (block for block in blocks(name, "sh") if containing in block)
    return "set -e\n" + _in_namespace(block, namespace)


def _in_namespace(text, namespace):
    return text.replace("-n shop", f"-n {namespace}").replace(".shop.", f".{namespace}.")


def steps(block):
    """Each command of a `console` block, and a pattern for what it prints."""
    for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
        typed, _, shown = step.strip().partition("\n")
        yield typed, re.compile(".*".join(map(re.escape, shown.split("..."))), re.S)
