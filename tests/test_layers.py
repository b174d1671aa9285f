"""The folders show a one-way flow, and the numerical ones know nothing of files, terminals or plots."""

import ast
import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import unjitter as uj

SOURCE = Path(__file__).parents[1] / "src"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}
# Each layer imports only from itself and those before it.
NUMERICAL = ["numerics", "likelihoods", "solvers", "estimators", "inference"]
LAYERS = [*NUMERICAL, "data", "io", "plots", "api", "compound", "sklearn", "cli", "__main__"]
LIBRARIES = {"joblib", "numba", "numpy", "scipy", "unjitter"}


def imports(module):
    """Wherever they stand, inside functions too. Examples in docstrings do not count."""
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (name.name for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            named = (f"{node.module}.{name.name}" for name in node.names)
            yield from (name if name in MODULES else node.module for name in named)


def imported_by(layer):
    return {name for module in MODULES if module.split(".")[1:2] == [layer] for name in imports(module)}


def test_every_folder_is_a_layer():
    assert {module.split(".")[1] for module in MODULES if "." in module} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_flow_one_way(layer):
    used = {name.split(".")[1] for name in imported_by(layer) if name.startswith("unjitter.")}
    assert used
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_there_is_no_circle():
    graph = {module: set(imports(module)) & MODULES.keys() for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == MODULES.keys()


@pytest.mark.parametrize("layer", NUMERICAL)
def test_numerical_code_imports_only_numerical_libraries(layer):
    libraries = {name.split(".")[0] for name in imported_by(layer)}
    assert libraries - sys.stdlib_module_names <= LIBRARIES
    assert not libraries & {"csv", "io", "json", "pathlib"}


def test_no_module_has_the_name_of_a_public_function():
    assert not {name for name in uj.__all__ if callable(getattr(uj, name))} & set(LAYERS)


def test_a_fit_shows_just_what_the_reference_lists():
    section = (SOURCE.parent / "docs" / "reference.md").read_text().partition("## Fit")[2].partition("A fit prints")[0]
    listed = {name for line in section.splitlines() for name in re.findall(r"`(\w+)", line.partition(" | ")[0])}
    fit = uj.fit([1.0, 2.0], (0, 1))
    assert {name for name in dir(fit) if not name.startswith("_")} == listed
