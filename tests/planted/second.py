"""The second batch of faults, which was written without sight of the generators.

Its names end in `-second`: `python -m benchmarks.power detection '*-second'` scores it alone.
Most of its faults are one of our implementations with a shortcut around it.
"""

from detspec.search import DEFAULT_EXAMPLES
from tests.planted import Planted


class Batch(list):
    def add(self, operation, rule="", *, arrays="torch", **settings):
        """A decorator that lists a function as a fault, under the function's name."""

        def listed(function):
            name = f"{function.__name__} second".replace("_", " ")
            given = {"arrays": arrays, "examples": DEFAULT_EXAMPLES, **settings}
            self.append(Planted(name, operation, function, rule, settings=given))
            return function

        return listed
