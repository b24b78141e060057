"""Which code is mutated: the whole reference, and the part of the spec that decides verdicts."""

import ast
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from functools import cache
from types import ModuleType

from detspec import reference, spec

# A definition judges if its signature has one of these, or if one that judges uses it.
_JUDGING = re.compile(r"^def read_|\b(Trial|Verdict|Failure|Expected|Bounded|Interval)\b")
_CORE = ("bounded", "outputs", "verdicts")
_NO_VERDICT = ("claims", "mistakes")
_TEXTS = ("str", "frozenset[str]")

# What only words a failure, counts the hard cases that were met, or serves the builders.
_ASIDE = re.compile(
    "message|check|entry|element|digits|cause|sentence|why|role|remark"
    "|Failure|fail|_failure|_untraceable|_wrong_label|dropped_without_reason|contains"
    "|tags|reached|contested|tied_objects|tied_scores|on_threshold|perfect|chain"
    "|favourites|growth|spare|clear_of|Geometry"
)


def modules(package: ModuleType) -> list[ModuleType]:
    found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    return [importlib.import_module(one.name) for one in found]


@cache
def tree_of(module: ModuleType) -> ast.Module:
    return ast.parse(inspect.getsource(module) or "")


def name_of(statement: ast.AST) -> str:
    """What a statement defines or assigns, if anything."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[target]) | ast.AnnAssign(target) | ast.AugAssign(target):
            return ast.unparse(target).removeprefix("self.")
    return ""


def _is_aside(node: ast.AST) -> bool:
    match node:
        case ast.JoinedStr() | ast.Raise() | ast.keyword(arg="strict"):
            return True
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return bool(_ASIDE.fullmatch(name))
        case ast.FunctionDef(returns=returns) if returns and ast.unparse(returns) in _TEXTS:
            return True
        case ast.If(body=body, orelse=[]):
            return all(_ASIDE.fullmatch(name_of(statement)) for statement in body)
    return bool(_ASIDE.fullmatch(name_of(node)))


def reference_code() -> Iterator[tuple[ModuleType, ast.stmt]]:
    for module in modules(reference):
        yield from ((module, top) for top in tree_of(module).body if name_of(top))


def judging_code() -> Iterator[tuple[ModuleType, ast.stmt]]:
    eligible = [module for module in modules(spec) if _may_judge(module.__name__)]
    defined = {(one, name_of(top)): top for one in eligible for top in tree_of(one).body}
    pending = [(one, node) for one in eligible for node in _seeds(tree_of(one))]
    chosen: dict[ast.stmt, ModuleType] = {}
    while pending:
        module, node = pending.pop()
        if node not in chosen and not _is_aside(node) and not _is_record(node):
            chosen[node] = module
            pending += [(at, defined[at, name]) for at, name in _uses(module, node, defined)]
    inner = {part for node in chosen for part in ast.walk(node) if part is not node}
    return ((module, node) for node, module in chosen.items() if node not in inner)


def _may_judge(module_name: str) -> bool:
    last = module_name.rpartition(".")[2]
    return last in _CORE if ".core." in module_name else last not in _NO_VERDICT


def _is_record(node: ast.stmt) -> bool:
    """A rule, an axis or an operation, as opposed to a number that a judge uses."""
    is_assignment = isinstance(node, ast.Assign | ast.AnnAssign)
    return is_assignment and any(isinstance(part, ast.Call) for part in ast.walk(node))


def _seeds(tree: ast.Module) -> Iterator[ast.stmt]:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            returns = ast.unparse(node.returns) if node.returns else ""
            signature = f"def {node.name}({ast.unparse(node.args)}) {returns}"
            if _JUDGING.search(signature) and returns != "Operation":
                yield node


def _uses(
    module: ModuleType, node: ast.stmt, defined: dict[tuple[ModuleType, str], ast.stmt]
) -> Iterator[tuple[ModuleType, str]]:
    for part in parts_of(node):
        match part:
            case ast.Attribute(value=ast.Name(id=owner), attr=name):
                home = vars(module).get(owner)
            case ast.Name(id=name):
                home = module
            case _:
                continue
        if isinstance(home, ModuleType) and name in vars(home):
            homes = (home, inspect.getmodule(vars(home)[name]))
            yield from ((at, name) for at in homes if at and (at, name) in defined)


def parts_of(node: ast.AST) -> Iterator[ast.AST]:
    """`node` and all within it, short of asides, annotations and decorators."""
    if not _is_aside(node):
        yield node
        for field, value in ast.iter_fields(node):
            if field not in ("annotation", "returns", "decorator_list"):
                for child in value if isinstance(value, list) else [value]:
                    if isinstance(child, ast.AST):
                        yield from parts_of(child)
