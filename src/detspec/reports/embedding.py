"""Python source that brings an object into a script without importing detspec."""

import ast
import functools
import inspect
import site
import sys
import sysconfig
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from detspec.encoding import to_source


class Prelude:
    """Collects the imports and definitions that a script needs."""

    def __init__(self) -> None:
        self.imports: dict[str, None] = {}
        self.definitions: list[str] = []
        self._bound: set[str] = set()

    def text(self) -> str:
        return "\n\n\n".join(["\n".join(self.imports), *self.definitions])

    def bind(self, name: str, value: Any) -> None:
        """Make `name` mean `value`: by import if possible, so that a later fix is seen."""
        if name in self._bound:
            return
        self._bound.add(name)
        if isinstance(value, ModuleType):
            alias = "" if value.__name__ == name else f" as {name}"
            self._import(f"import {value.__name__}{alias}", value)
        elif isinstance(value, functools.partial):
            self.bind(f"{name}_unbound", value.func)
            self.bind(f"{name}_options", value.keywords)
            self.bind(f"{name}_leading", value.args)
            self.bind("functools", functools)
            self.definitions.append(
                f"{name} = functools.partial({name}_unbound, *{name}_leading, **{name}_options)"
            )
        elif home := _home(value):
            self._import_from(name, *home)
        elif isinstance(value, FunctionType) and (node := _definition(value)):
            self._embed(name, value, node)
        elif _is_literal(value):
            self.definitions.append(f"{name} = {to_source(value)}")
        else:
            self.definitions.append(f"{name} = None  # fill this in: it has no importable name")

    def _import(self, line: str, module: ModuleType) -> None:
        if root := _root(module):
            self.imports |= dict.fromkeys(["import sys", f"sys.path.insert(0, {str(root)!r})"])
        self.imports[line] = None

    def _import_from(self, name: str, module: ModuleType, attribute: str) -> None:
        if all(part.isidentifier() for part in module.__name__.split(".")):
            alias = "" if attribute == name else f" as {name}"
            self._import(f"from {module.__name__} import {attribute}{alias}", module)
        else:
            self._import("import runpy", module)
            self.definitions.append(f"{name} = runpy.run_path({module.__file__!r})[{attribute!r}]")

    def _embed(self, name: str, function: FunctionType, node: ast.FunctionDef | ast.Lambda) -> None:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        scope = function.__globals__ | {key: cell.cell_contents for key, cell in cells}
        for part in ast.walk(node):
            if isinstance(part, ast.FunctionDef):
                part.returns = None
            elif isinstance(part, ast.arg):
                part.annotation = None
        # Defaults were evaluated in a scope that is gone, so they are bound by value.
        positional = [*node.args.posonlyargs, *node.args.args][::-1]
        for index, value in enumerate(reversed(function.__defaults__ or ())):
            node.args.defaults[-1 - index] = self._default(f"{name}_{positional[index].arg}", value)
        for index, argument in enumerate(node.args.kwonlyargs):
            if argument.arg in (defaults := function.__kwdefaults__ or {}):
                default = self._default(f"{name}_{argument.arg}", defaults[argument.arg])
                node.args.kw_defaults[index] = default
        mentioned = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        for used in sorted(mentioned & _outer_names(function.__code__) & set(scope)):
            self.bind(used, scope[used])
        if isinstance(node, ast.FunctionDef):
            node.name, node.decorator_list = name, []
            self.definitions.append(ast.unparse(node))
        else:
            self.definitions.append(f"{name} = {ast.unparse(node)}")

    def _default(self, name: str, value: Any) -> ast.expr:
        if _is_literal(value):
            return ast.parse(to_source(value), mode="eval").body
        self.bind(name, value)
        return ast.Name(name)


def _home(value: Any) -> tuple[ModuleType, str] | None:
    """The module and the name under which `value` can be imported."""
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    if module is None or module.__name__ == "__main__":
        return None
    if module.__name__.startswith(("detspec.spec", "detspec.libraries")):
        return None
    for name, member in vars(module).items():
        # A function that is decorated as a subject is found inside that subject.
        if member is value or (type(member).__name__ == "Subject" and member.function is value):
            return module, name
    return None


def _root(module: ModuleType) -> Path | None:
    """The folder to put on the path for `module`, unless it is installed."""
    if not (file := getattr(module, "__file__", None)):
        return None
    path = Path(file)
    installed = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    if any(path.is_relative_to(folder) for folder in installed):
        return None
    depth = module.__name__.count(".") + (path.name == "__init__.py")
    return path.parents[min(depth, len(path.parents) - 1)]


def _definition(function: FunctionType) -> ast.FunctionDef | ast.Lambda | None:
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
    return found[0] if len(found) == 1 else None


def _outer_names(code: CodeType) -> set[str]:
    inner = (
        _outer_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)
    )
    return set(code.co_names).union(code.co_freevars, *inner)


def _is_literal(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_literal, [*value, *value.values()]))
    if type(value) in (list, tuple):
        return all(map(_is_literal, value))
    finite = type(value) is float and abs(value) < float("inf")
    return (
        finite or type(value) in (type(None), bool, int, str) or type(value).__name__ == "ndarray"
    )
