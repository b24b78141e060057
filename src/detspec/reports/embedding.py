"""Python source that brings an object into a script without importing detspec."""

import ast
import contextlib
import functools
import inspect
import math
import pickle
import site
import sys
import sysconfig
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from detspec.subjects import Subject


class Prelude:
    """Collects the imports and definitions that a script needs."""

    def __init__(self) -> None:
        self.imports: dict[str, None] = {}
        self.definitions: list[str] = []
        self._bound: dict[str, Any] = {}

    def text(self) -> str:
        return "\n\n\n".join(["\n".join(self.imports), *self.definitions])

    def bind(self, name: str, value: Any) -> str:
        """Give `value` a name, `name` if it is free. Imports come first: they follow a fix."""
        value = value.function if isinstance(value, Subject) else value
        while self._bound.get(name, value) is not value:
            name += "_"
        if name in self._bound:
            return name
        self._bound[name], home = value, _home(value)
        if isinstance(value, ModuleType):
            alias = "" if value.__name__ == name else f" as {name}"
            self._import(f"import {value.__name__}{alias}", value)
        elif (not home or needs_detspec(home[0])) and (node := _definition(value)):
            self._embed(name, value, node)
        elif home:
            self.bind_member(name, *home)
        else:
            self.definitions.append(f"{name} = {self._rebuild(value, name)}")
        return name

    def define(self, name: str, expression: str) -> None:
        self._bound[name] = object()
        self.definitions.append(f"{name} = {expression}")

    def bind_member(self, name: str, module: ModuleType, path: str) -> None:
        """Make `name` mean the dotted `path` inside `module`."""
        self._bound.setdefault(name, object())
        first, dot, rest = path.partition(".")
        if not all(part.isidentifier() for part in module.__name__.split(".")):
            self._import("import runpy", module)
            line = f"{name} = runpy.run_path({module.__file__!r})[{first!r}]{dot}{rest}"
            self.definitions.append(line)
            return
        alias = "" if first == name else f" as {name}"
        self._import(f"from {module.__name__} import {first}{alias}", module)
        if rest:
            self.definitions.append(f"{name} = {name}.{rest}")

    def _import(self, line: str, module: ModuleType) -> None:
        if root := _root(module):
            self.imports |= dict.fromkeys(["import sys", f"sys.path.insert(0, {str(root)!r})"])
        self.imports[line] = None

    def _expression(self, value: Any, hint: str) -> str:
        named = callable(value) or isinstance(value, ModuleType)
        return self.bind(hint, value) if named else self._rebuild(value, hint)

    def _rebuild(self, value: Any, hint: str) -> str:
        """An expression that makes `value` anew."""

        def part(item: Any) -> str:
            return self._expression(item, f"{hint}_part")

        if type(value) in (type(None), bool, int, str, bytes, slice, range):
            return repr(value)
        if type(value) is float:
            return repr(value) if math.isfinite(value) else f"float('{value}')"
        if type(value) is dict:
            return f"{{{', '.join(f'{part(k)}: {part(v)}' for k, v in value.items())}}}"
        if type(value) is list:
            return f"[{', '.join(map(part, value))}]"
        if type(value) is tuple:
            return f"({', '.join(map(part, value))}{',' * (len(value) == 1)})"
        if isinstance(value, MethodType):
            return f"{self.bind(f'{hint}_owner', value.__self__)}.{value.__name__}"
        if isinstance(value, functools.partial):
            given = [*map(part, (value.func, *value.args))]
            given += [f"**{part(value.keywords)}"] if value.keywords else []
            return f"{self.bind('functools', functools)}.partial({', '.join(given)})"
        if home := _home(type(value)):
            with contextlib.suppress(Exception):  # what pickling raises is up to the object
                frozen = pickle.dumps(value)
                self._import("import pickle", home[0])
                return f"pickle.loads({frozen!r})"
        return f"NotImplemented  # put your {type(value).__name__} here: it cannot be imported"

    def _embed(self, name: str, function: FunctionType, node: ast.FunctionDef | ast.Lambda) -> None:
        code, signature = function.__code__, signature_of(function, follow_wrapped=False)
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        scope = function.__globals__ | {key: cell.cell_contents for key, cell in cells}
        if isinstance(node, ast.FunctionDef):
            node.name, node.decorator_list = name, []
        for part in ast.walk(node):
            if isinstance(part, ast.FunctionDef):
                part.returns = None
            elif isinstance(part, ast.arg):
                part.annotation = None
        body = node.body if isinstance(node.body, list) else [node.body]
        outer = _outer_names(code) & set(scope) - set(code.co_varnames)
        for part in (part for statement in body for part in ast.walk(statement)):
            if isinstance(part, ast.Name) and part.id in outer:
                part.id = self.bind(part.id, scope[part.id])

        # Defaults were evaluated in a scope that is gone, so they are given by value.
        def default(argument: ast.arg) -> ast.expr | None:
            value = signature.parameters[argument.arg].default
            if value is inspect.Parameter.empty:
                return None
            return ast.parse(self._expression(value, f"default_{argument.arg}"), mode="eval").body

        node.args.defaults = [
            *filter(None, map(default, [*node.args.posonlyargs, *node.args.args]))
        ]
        node.args.kw_defaults = [*map(default, node.args.kwonlyargs)]
        source = ast.unparse(node)
        self.definitions.append(
            source if isinstance(node, ast.FunctionDef) else f"{name} = {source}"
        )


def signature_of(function: Any, **options: Any) -> inspect.Signature:
    """Lazy annotations may name what is imported only for type checkers, so they stay text."""
    if sys.version_info >= (3, 14):
        import annotationlib

        options["annotation_format"] = annotationlib.Format.STRING
    return inspect.signature(function, **options)


def needs_detspec(module: ModuleType) -> bool:
    """Whether importing `module` imports detspec. Our own implementations cannot avoid it."""
    if module.__name__.startswith("detspec."):
        return not module.__name__.startswith("detspec.implementations")
    owners = (
        member.__name__ if isinstance(member, ModuleType) else getattr(member, "__module__", "")
        for member in vars(module).values()
    )
    return any(str(owner).partition(".")[0] == "detspec" for owner in owners)


def _home(value: Any) -> tuple[ModuleType, str] | None:
    """The module and the name under which `value` can be imported."""
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    if module is None or module.__name__ == "__main__":
        return None
    return next(((module, name) for name, one in vars(module).items() if one is value), None)


def is_installed(module: ModuleType | None) -> bool:
    """Whether it is Python's own or a package's, and not a file of the user's."""
    file = getattr(module, "__file__", None)
    folders = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    return not file or any(Path(file).is_relative_to(folder) for folder in folders)


def _root(module: ModuleType) -> Path | None:
    """The folder to put on the path for `module`, unless it is installed."""
    if is_installed(module):
        return None
    path = Path(str(module.__file__))
    depth = module.__name__.count(".") + (path.name == "__init__.py")
    return path.parents[min(depth, len(path.parents) - 1)]


def _definition(function: Any) -> ast.FunctionDef | ast.Lambda | None:
    if not isinstance(function, FunctionType):
        return None
    code = function.__code__
    try:
        tree = ast.parse("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError):
        return None
    found = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
        and [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
    ]
    if len(found) > 1:  # several lambdas on one line: ours is the innermost around its code
        spots = [(line, start) for line, _, start, end in code.co_positions() if start and end]
        found = [node for node in found if spots and all(_spans(node, *spot) for spot in spots)]
    return found[-1] if found else None


def _spans(node: ast.stmt | ast.expr, line: int | None, column: int) -> bool:
    end = node.end_lineno or 0, node.end_col_offset or 0
    return (node.lineno, node.col_offset) <= (line or 0, column) < end


def _outer_names(code: CodeType) -> set[str]:
    inner = (
        _outer_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)
    )
    return set(code.co_names).union(code.co_freevars, *inner)
