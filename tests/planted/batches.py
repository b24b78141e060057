"""Batches of faults that were written without sight of the generators.

A fault's name ends in its batch's: `python -m benchmarks.power detection '*-second'` scores one
batch. Most are one of our implementations with a shortcut around it.
"""

from detspec.search import DEFAULT_EXAMPLES
from tests.planted import Planted


class Batch(list):
    def __init__(self, name):
        self.name = name

    def add(self, operation, rule="", *, arrays="torch", **settings):
        """A decorator that lists a function as a fault, under the function's name."""

        def listed(function):
            name = f"{function.__name__} {self.name}".replace("_", " ")
            given = {"arrays": arrays, "examples": DEFAULT_EXAMPLES, **settings}
            self.append(Planted(name, operation, function, rule, settings=given))
            return function

        return listed
