"""Imports point down the table in docs/architecture.md, and no two modules need each other."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import fastica_ext as fx

PACKAGE = Path(fx.__file__).parent
LAYERS = [
    {"__main__"},
    {"cli"},
    {"separation"},
    {"formats"},
    {"plot", "estimators", "mne"},
    {"_models"},
    {"rooms", "mixtures"},
    {"fitting"},
    {"preprocessing"},
    {"unmixing"},
    {"left_out"},
    {"solvers"},
    {"sums"},
    {"recordings"},
    {"contrasts", "signals", "metrics"},
    {"_base"},
    {"_kernels", "_room_kernels"},
]
DEPTH = {place: depth for depth, places in enumerate(LAYERS) for place in places}
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports(module):
    """The package's modules that one imports, in functions too."""
    path = MODULES[module]
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                name = f"{base}.{alias.name}".removeprefix("fastica_ext.")
                yield name if name in MODULES or name in DEPTH else name.rpartition(".")[0]


def test_imports_point_down():
    edges = {(a.split(".")[0], b.split(".")[0]) for a in MODULES for b in imports(a)}
    assert not [(a, b) for a, b in edges if a != b and DEPTH[a] > DEPTH[b]]


def test_no_cycles():
    graph = {module: set(imports(module)) for module in MODULES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(MODULES)
