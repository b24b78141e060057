"""Changes to modules that are already loaded, so that a fork need import nothing.

They are for a forked child: nothing undoes them.
"""

import ast
import builtins
import gc
import inspect
import itertools
import sys
from collections import defaultdict
from types import CodeType, FunctionType, ModuleType
from typing import Any

from benchmarks.mutation.mutants import Mutant, place_of
from benchmarks.mutation.scope import name_of, tree_of


class Loaded:
    """The functions that exist of some modules, closures too."""

    def __init__(self, modules: set[ModuleType]) -> None:
        self.modules = modules
        self._originals = {module: _compiled(module, tree_of(module)) for module in modules}
        self._functions, files = defaultdict(list), set(map(inspect.getfile, modules))
        for one in gc.get_objects():
            if type(one) is FunctionType and one.__code__.co_filename in files:
                self._functions[one.__code__.co_filename].append(one)
        owned = [one for module in modules for one in vars(module).values()]
        self._caches = [one for one in owned if hasattr(one, "cache_clear")]

    def forget(self) -> None:
        """A cached result would hide the code that made it."""
        for one in self._caches:
            one.cache_clear()

    def mutate(self, mutant: Mutant) -> None:
        self._install(mutant.module, ast.Module([_Replacing(mutant).visit(mutant.top)], []))
        if mutant.runs_at_import:
            before = dict(vars(mutant.module))
            _redefine(mutant.module, mutant.top)
            self._replace_defaults(before, vars(mutant.module))
        self.forget()

    def trace(self) -> set[str]:
        """From now on, each statement that runs adds its place to the set."""
        places: set[str] = set()
        vars(builtins)["_reach"] = places.add
        for module in self.modules:
            for top in tree_of(module).body:
                _add_probes(module, top)
            self._install(module, tree_of(module))
        return places

    def _replace_defaults(self, before: dict[str, Any], after: dict[str, Any]) -> None:
        """A default argument holds on to the old constant. Numbers are shared, so they stay."""
        changed = {
            id(old): after[name]
            for name, old in before.items()
            if after[name] is not old and not isinstance(old, int)
        }
        for function in itertools.chain(*self._functions.values()):
            if defaults := function.__defaults__:
                function.__defaults__ = tuple(changed.get(id(one), one) for one in defaults)
            if named := function.__kwdefaults__:
                named |= {name: changed.get(id(one), one) for name, one in named.items()}

    def _install(self, module: ModuleType, tree: ast.Module) -> None:
        originals, changed = self._originals[module], _compiled(module, tree)
        for function in self._functions[inspect.getfile(module)]:
            code = function.__code__
            if (start := (code.co_qualname, code.co_firstlineno)) in changed:
                function.__code__ = changed[start][originals[start].index(code)]


def _compiled(module: ModuleType, tree: ast.Module) -> dict[tuple[str, int], list[CodeType]]:
    """The code of each function, by its name and its first line, which lambdas may share."""
    found = defaultdict(list)
    pending = [compile(ast.fix_missing_locations(tree), inspect.getfile(module), "exec")]
    for code in pending:
        found[code.co_qualname, code.co_firstlineno].append(code)
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return found


class _Replacing(ast.NodeTransformer):
    def __init__(self, mutant: Mutant) -> None:
        self.mutant = mutant

    def visit(self, node: ast.AST) -> ast.AST:
        if node is self.mutant.old:
            return ast.copy_location(self.mutant.new, node)
        return self.generic_visit(node)


def _add_probes(module: ModuleType, top: ast.stmt) -> None:
    def probe(statement: ast.stmt) -> ast.stmt:
        place = ast.Constant(place_of(module, top, statement))
        call = ast.Call(ast.Name("_reach", ast.Load()), [place], [])
        return ast.copy_location(ast.Expr(call), statement)

    for node in list(ast.walk(top)):
        for field in ("body", "orelse"):
            if isinstance(block := getattr(node, field, None), list):
                setattr(node, field, [step for one in block for step in (probe(one), one)])


def _redefine(module: ModuleType, top: ast.stmt) -> None:
    """Take over the constants or the default arguments that `top` now gives."""
    before, after = dict(vars(module)), dict(vars(module))
    exec(compile(ast.Module([top], []), inspect.getfile(module), "exec"), after)
    if isinstance(top, ast.FunctionDef | ast.ClassDef):
        old, new = before[name_of(top)], after[name_of(top)]
        pairs = [(old, new), *((one, vars(new).get(name)) for name, one in vars(old).items())]
        for target, source in pairs:
            if isinstance(target := inspect.unwrap(target), FunctionType):
                target.__defaults__ = inspect.unwrap(source).__defaults__
                target.__kwdefaults__ = inspect.unwrap(source).__kwdefaults__
        return
    importers = [vars(one) for name, one in sys.modules.items() if name.startswith("detspec.")]
    for name in (name for name in before if after[name] is not before[name]):
        for names in importers:
            if names.get(name) is before[name]:
                names[name] = after[name]
