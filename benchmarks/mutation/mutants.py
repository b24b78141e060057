"""The small changes that are tried: to an operator, a constant, a condition or a call."""

import ast
import copy
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from benchmarks.mutation.scope import name_of, parts_of, tree_of


def _both_ways(*pairs: tuple[Any, Any]) -> dict[Any, Any]:
    return dict(pairs) | {second: first for first, second in pairs}


_OPERATORS = _both_ways(
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div),
    (ast.And, ast.Or),
    (ast.BitAnd, ast.BitOr),
    (ast.LShift, ast.RShift),
    (ast.Lt, ast.LtE),
    (ast.Gt, ast.GtE),
    (ast.Eq, ast.NotEq),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
) | {ast.FloorDiv: ast.Mult, ast.Mod: ast.FloorDiv, ast.Pow: ast.Mult}
_NAMES = _both_ways(
    ("min", "max"),
    ("minimum", "maximum"),
    ("argmin", "argmax"),
    ("any", "all"),
    ("floor", "ceil"),
    ("low", "high"),
)


@dataclass(frozen=True)
class Mutant:
    name: str
    """It has no line number, so that edits elsewhere leave it as it is."""
    module: ModuleType
    old: ast.AST
    new: ast.AST
    top: ast.stmt
    """The statement of the module that holds the change."""
    place: str
    """The start of the name of each place that runs the change."""
    runs_at_import: bool


def place_of(module: ModuleType, top: ast.stmt, statement: ast.stmt) -> str:
    head = ast.unparse(statement).partition("\n")[0]
    return f"{module.__name__} {name_of(top)} {head}"


def mutants_of(code: Iterable[tuple[ModuleType, ast.stmt]]) -> Iterator[Mutant]:
    seen: Counter[str] = Counter()
    for module, root in sorted(code, key=lambda one: (one[0].__name__, one[1].lineno)):
        top = [one for one in tree_of(module).body if one.lineno <= root.lineno][-1]
        parents = {child: node for node in ast.walk(top) for child in ast.iter_child_nodes(node)}
        for old, new in (change for node in parts_of(root) for change in _changes(node)):
            outwards = [old]
            while outwards[-1] is not top:
                outwards.append(parents[outwards[-1]])
            statement, *around = (one for one in outwards if isinstance(one, ast.stmt))
            if _takes_the_first(statement, old):
                continue
            runs_at_import = not any(isinstance(one, ast.FunctionDef) for one in around)
            place = place_of(module, top, statement)
            if runs_at_import:
                place = f"{module.__name__} {name_of(top) * isinstance(top, ast.FunctionDef)}"
            where = f"{module.__name__.removeprefix('detspec.')}.{name_of(top)}"
            name = f"{where}: {_shown(old, new, outwards[1:])}"
            seen[name] += 1
            name += f" #{seen[name]}" * (seen[name] > 1)
            yield Mutant(name, module, old, new, top, place, runs_at_import)


def _takes_the_first(statement: ast.stmt, node: ast.AST) -> bool:
    """The 1 of `for wrong in found[:1]: return ...`, for which any other number would do."""
    match statement:
        case ast.For(iter=ast.Subscript(slice=ast.Slice(upper=upper)), body=[*_, ast.Return()]):
            return upper is node
    return False


def _shown(old: ast.AST, new: ast.AST, outwards: list[ast.AST]) -> str:
    before, after = (ast.unparse(one) for one in (old, new))
    is_lone = isinstance(old, ast.Constant | ast.Name) and isinstance(outwards[0], ast.expr)
    return f"{before} => {after}" + (f" in {ast.unparse(outwards[0])}" if is_lone else "")


def _changes(node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    def having(**fields: Any) -> tuple[ast.AST, ast.AST]:
        changed = copy.copy(node)
        vars(changed).update(fields)
        return node, changed

    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in _OPERATORS:
            yield having(op=_OPERATORS[type(op)]())
        case ast.Compare(ops=ops):
            for index, one in enumerate(ops):
                yield having(ops=[*ops[:index], _OPERATORS[type(one)](), *ops[index + 1 :]])
        case ast.UnaryOp(operand=operand):
            yield node, operand
        case ast.Constant(value=bool(value)):
            yield having(value=not value)
        case ast.Constant(value=int(value) | float(value)) if value + 1 != value:
            yield having(value=value + 1)
        case ast.Attribute(attr=name, ctx=ast.Load()) if name in _NAMES:
            yield having(attr=_NAMES[name])
        case ast.If(test=test) | ast.IfExp(test=test):
            for op, outcome in ((ast.And(), False), (ast.Or(), True)):
                yield test, ast.BoolOp(op, [test, ast.Constant(outcome)])
        case ast.Call(func=function, args=[first, *others]):
            name = ast.unparse(function)
            if name in ("abs", "absolute", "np.abs"):
                yield node, first
            if name in ("min", "max", "any", "all"):
                yield having(func=ast.Name(_NAMES[name], ast.Load()))
            if name.removeprefix("np.") in ("min", "max", "minimum", "maximum") and others:
                yield from ((node, one) for one in node.args if not isinstance(one, ast.Starred))
