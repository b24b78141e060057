"""The package's surface, on every Python that it supports."""

import ast
from pathlib import Path

import detspec

ROOT = Path(__file__).parents[1]


def test_type_checkers_see_the_names_that_load():
    nodes = ast.walk(ast.parse(Path(detspec.__file__).read_text()))
    exported = {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname}
    assert exported == set(dir(detspec))
    assert all(hasattr(detspec, name) for name in exported)


def _hidden_from_annotations(kind):
    """From Python 3.14 an annotation is evaluated late, and sees all of its class's methods."""
    annotations = []
    for node in kind.body:
        if isinstance(node, ast.AnnAssign):
            annotations.append(node.annotation)
        elif isinstance(node, ast.FunctionDef):
            parts = [part for part in ast.walk(node.args) if isinstance(part, ast.arg)]
            annotations += filter(None, [node.returns, *(part.annotation for part in parts)])
    used = {part.id for one in annotations for part in ast.walk(one) if isinstance(part, ast.Name)}
    return used & {node.name for node in kind.body if isinstance(node, ast.FunctionDef)}


def test_no_method_hides_a_name_from_the_annotations_of_its_class():
    hidden = {
        f"{path.name}: {kind.name}.{name}"
        for folder in ("src", "spec", "reference", "implementations")
        for path in (ROOT / folder).rglob("*.py")
        for kind in ast.parse(path.read_text()).body
        if isinstance(kind, ast.ClassDef)
        for name in _hidden_from_annotations(kind)
    }
    assert not hidden
