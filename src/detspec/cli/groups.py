"""Options that several commands share are declared once, as a group."""

import functools
from collections.abc import Callable
from typing import Any

type Command = Callable[..., Any]
type Decorator = Callable[[Command], Command]


def option_group(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda f, option: option(f), options[::-1], command)
