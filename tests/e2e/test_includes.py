"""Includes point one way: between folders as main.c lists them, and between modules at all."""

import graphlib
import re

from support import ROOT

SOURCES = ROOT / "src"


def includes():
    """Pairs of modules, such as ("recipe/plan", "recipe/steps"). A module is a .c and its .h."""
    for path in sorted(SOURCES.rglob("*.[ch]")):
        module = path.relative_to(SOURCES).with_suffix("").as_posix()
        for included in re.findall(r'(?m)^#include "(.*)\.h"', path.read_text()):
            assert (SOURCES / f"{included}.h").is_file(), f"{path}: name {included}.h from src/"
            if included != module:
                yield module, included


def folder_of(module):
    return module.split("/")[0]


def test_a_folder_includes_only_those_listed_above_it():
    order = re.findall(r"(?m)^ \*   (\w+)/ ", (SOURCES / "cli/main.c").read_text())
    assert sorted(order) == sorted(path.name for path in SOURCES.iterdir() if path.is_dir())
    for module, included in includes():
        folder = folder_of(module)
        if folder in ("git", "trace"):
            allowed = ["base", "fs", folder]
        else:
            allowed = order[: order.index(folder) + 1]
        # That is how the files of patches/ are read, such as the frameworks' step labels.
        is_data = (folder, included) == ("trace", "recipe/builtin")
        assert is_data or folder_of(included) in allowed, f"{module} includes {included}"


def test_no_modules_include_each_other_in_a_circle():
    graph = graphlib.TopologicalSorter()
    for module, included in includes():
        graph.add(module, included)
    order = list(graph.static_order())  # This raises CycleError, which names the circle.
    assert order.index("base/arena") < order.index("cli/main")
