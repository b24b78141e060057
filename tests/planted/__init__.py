"""Functions with a known verdict, to test the verifier with.

Each module lists `FAULTS`, which must be found, and `VARIANTS`, which are right in different
ways and must pass.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field, fields

from detspec.search import Budget
from detspec.subjects import as_subject
from detspec.verification import verify_subject

_BUDGET = {one.name for one in fields(Budget)}


@dataclass(frozen=True)
class Planted:
    name: str
    operation: str
    function: Callable
    rule: str = ""
    """For a fault: a rule that it must be reported under, without the operation's name."""
    kind: str = "violation"
    settings: dict = field(default_factory=dict)
    """Keywords of `detspec.verify`."""
    shrinks_to: dict = field(default_factory=dict)
    """For a fault: the smallest size known of each dimension of its input."""
    conventions: dict = field(default_factory=dict)
    """For a variant: values that it must be identified as."""

    def __str__(self):
        return f"{self.operation}-{self.name.replace(' ', '-')}"

    @property
    def subject(self):
        settings = {key: value for key, value in self.settings.items() if key not in _BUDGET}
        return as_subject(self.operation, self.function, **settings)

    def verify(self, **budget):
        own = {key: value for key, value in self.settings.items() if key in _BUDGET}
        return verify_subject(self.subject, Budget(**budget | own))

    def expected_among(self, findings):
        return [one for one in findings if one.rule.endswith(self.rule) and one.kind == self.kind]

    def is_smallest(self, finding):
        record = self.subject.record
        case = record.case_from([*finding.input.values()], record.space(finding.dtype).dtype)
        return all(record.sizes(case)[name] <= most for name, most in self.shrinks_to.items())


def collect(name):
    modules = pkgutil.iter_modules(__path__, f"{__name__}.")
    return [one for m in modules for one in getattr(importlib.import_module(m.name), name, ())]
