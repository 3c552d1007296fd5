"""What the tools find in a vendor's files, and what they could not check."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from receipt.text import one_line

# These do not change the exit status.
_NOTES = (
    "backport-missing",
    "barrier-late",
    "blocked-one-release",
    "image-placeholder",
    "migration-unreleased",
    "settings-ignored",
)
_ONLY_BUNDLES = "To check only the bundles, add --bundles-only."


class Problem(NamedTuple):
    code: str
    message: str
    remedy: str
    file: str
    line: int | None = None

    @property
    def is_note(self) -> bool:
        return self.code in _NOTES


class Gap(NamedTuple):
    """Something that was not checked."""

    what: str
    why: str
    # True if it was asked for and could not be done, which leaves the outcome undecided.
    is_failure: bool = False


def not_rendered(why: str) -> Gap:
    return Gap("what the chart renders", why, is_failure=True)


class Unchecked(NamedTuple):
    file: str
    gap: Gap


def some_of(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def files_by_gap(unchecked: Iterable[Unchecked]) -> dict[Gap, list[str]]:
    files: dict[Gap, list[str]] = {}
    for file, gap in dict.fromkeys(unchecked):
        files.setdefault(gap, []).append(file)
    return files


def gaps_as_text(gaps: dict[Gap, list[str]]) -> list[str]:
    return [one_line(f"Not checked: {gap.what}, for {some_of(files, 1)}. {gap.why}") for gap, files in gaps.items()]


def undecided_by(gaps: dict[Gap, list[str]]) -> str | None:
    """The last line of a command that could not check all its charts."""
    if not (count := len({file for gap, files in gaps.items() if gap.is_failure for file in files})):
        return None
    return f"UNDECIDED: {count} chart{' was' if count == 1 else 's were'} not checked. {_ONLY_BUNDLES}"


def as_annotations(problems: Sequence[Problem], gaps: dict[Gap, list[str]]) -> list[str]:
    """The problems, and the first chart that was not checked for each cause, as GitHub's workflow commands."""

    def escaped(text: str, also: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in "%\r\n" + also else c for c in text)

    def annotation(one: Problem) -> str:
        place = f"file={escaped(one.file, ':,')},line={one.line or 1},title={one.code}"
        return f"::{'notice' if one.is_note else 'error'} {place}::{escaped(f'{one.message} {one.remedy}')}"

    failures = [
        Problem("not-checked", f"Not checked: {gap.what}. {gap.why}", _ONLY_BUNDLES, files[0])
        for gap, files in gaps.items()
        if gap.is_failure
    ]
    return list(map(annotation, [*problems, *failures]))


def file_and_line(file: str, line: int | None) -> str:
    return f"{file}:{line}" if line else file
