"""The folders show a one-way flow, and the numerical ones know nothing of files, terminals or plots."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "src" / "unjitter"
# Each layer imports only from itself and those before it.
LAYERS = [{"core"}, {"methods"}, {"inference"}, {"adapters"}, {"api", "plots"}, {"compound", "sklearn"}, {"cli"}]
NUMERICAL = {"core", "methods", "inference"}
LIBRARIES = {"numba", "numpy", "scipy", "unjitter"}
STANDARD = {"collections", "concurrent", "contextlib", "dataclasses", "functools", "importlib", "itertools", "logging"}
STANDARD |= {"math", "numbers", "operator", "os", "pickle", "sys", "time", "typing", "weakref"}


def imports(folder):
    for path in [*PACKAGE.glob(f"{folder}/**/*.py"), *PACKAGE.glob(f"{folder}.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (name.name.split(".") for name in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ([*node.module.split("."), name.name] for name in node.names)


@pytest.mark.parametrize("level", range(len(LAYERS)))
def test_imports_flow_one_way(level):
    used = {parts[1] for folder in LAYERS[level] for parts in imports(folder) if parts[0] == "unjitter" and parts[1:]}
    assert used
    assert not used & set().union(*LAYERS[level + 1 :])


@pytest.mark.parametrize("folder", sorted(NUMERICAL))
def test_numerical_code_imports_only_numerical_libraries(folder):
    assert {parts[0] for parts in imports(folder)} <= LIBRARIES | STANDARD
