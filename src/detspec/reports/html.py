"""One self-contained page that draws each counterexample. It runs no script and loads nothing."""

from collections.abc import Sequence

import jinja2

from detspec.reports import text
from detspec.reports.pictures import figures
from detspec.results import Result, overall, worst_first

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("detspec.reports"),
    autoescape=True,
    finalize=lambda value: text.printable(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
)


def html_page(results: Sequence[Result], seed: int) -> str:
    return _TEMPLATES.get_template("page.html").render(
        results=worst_first(results), status=overall(results), seed=seed, text=text, figures=figures
    )
