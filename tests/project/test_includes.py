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


def folder_of(module, order):
    return next(folder for folder in order if module.startswith(folder))


def test_a_folder_includes_only_those_listed_above_it():
    order = re.findall(r"(?m)^ \*   ([\w/]+/) ", (SOURCES / "cli/main.c").read_text())
    parts = {folder.split("/")[0] for folder in order}
    assert parts == {path.name for path in SOURCES.iterdir() if path.is_dir()} and len(parts) <= 7
    for module, included in includes():
        folder, other = folder_of(module, order), folder_of(included, order)
        allowed = order[: order.index(folder) + 1]
        if folder == "patch/git/":
            allowed = ["base/", "fs/", folder]
        elif folder.startswith(("trace/", "capture/")):
            allowed = [each for each in allowed if not each.startswith("patch/")]
        assert other in allowed, f"{module} includes {included}"


def test_the_guard_is_behind_the_header_of_the_operations():
    users = {module for module, included in includes() if included.startswith("patch/guard/")}
    assert users and all(module.startswith("patch/guard/") for module in users)


def test_no_modules_include_each_other_in_a_circle():
    graph = graphlib.TopologicalSorter()
    for module, included in includes():
        graph.add(module, included)
    order = list(graph.static_order())  # This raises CycleError, which names the circle.
    assert order.index("base/arena") < order.index("cli/main")
