"""The manual's examples, as they stand in its pages."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]

FENCE = r"^ *```(?P<language>\w*)\n(?P<body>.*?)^ *```\n"
_PROGRAMS = r"detspec|pytest|python3?|pip|ruff|mypy|npm|node|c\+\+|git"
_INLINE = rf"`(?P<inline>(?:\w+=\S+ )*(?:(?:{_PROGRAMS}) |\.ci/|\./)[^`]*)`"


@dataclass(frozen=True)
class Example:
    page: Path
    line: int
    language: str
    """That of its fence, or "inline" for a command in a sentence."""
    text: str
    output: str = ""
    """What the page shows of it, in a text block straight after the commands."""

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def is_generated(page):
    return page.read_text().startswith("<!-- Written by")


def examples_of(page):
    text, found, end = page.read_text(), [], 0
    for match in re.finditer(f"{FENCE}|{_INLINE}|`[^`\n]+`", text, re.DOTALL | re.MULTILINE):
        line = text.count("\n", 0, match.start()) + 1
        follows = found and found[-1].language == "console" and text[end : match.start()] == "\n"
        if match["inline"]:
            found.append(Example(page, line, "inline", " ".join(match["inline"].split())))
        elif match["language"] == "text" and follows:
            found[-1] = replace(found[-1], output=match["body"])
        elif match["body"] and not (match["language"] == "text" and is_generated(page)):
            found.append(Example(page, line, match["language"], match["body"]))
        end = match.end()
    return found


def commands_in(text):
    """Each with its exit status, which is 0 unless its comment ends in "exits with N"."""
    for line in filter(str.strip, text.splitlines()):
        commands, _, comment = line.partition(" # ")
        status = re.search(r"exits with (\d)$", comment)
        for command in commands.split("&&"):
            yield command.strip().removeprefix(".venv/bin/"), int(status[1]) if status else 0


def is_placeholder(word):
    """Such as FILE or [LIBRARY...]."""
    return bool(re.fullmatch(r"\[?[A-Z_]+(\.\.\.)?\]?", word))


def shows(shown, output):
    """Whether `shown` is a run of whole lines of `output`, in which ... stands for anything."""
    pattern = ".*?".join(map(re.escape, shown.strip("\n").split("...")))
    return bool(re.search(f"^{pattern}$", output, re.DOTALL | re.MULTILINE))
