import ast
import sys

import pytest
from join import join


@pytest.mark.parametrize("recipe", ["live", "nvtx", "window"])
def test_a_joined_helper_stands_alone_inside_a_function(recipe):
    text = join(recipe)
    ast.parse(text, feature_version=(3, 9))
    assert text.isascii() and "from ." not in text
    made = {}
    exec("def helper():\n    " + text.replace("\n", "\n    ") + "return locals()", made)
    before = set(sys.modules)
    assert "wrap" in made["helper"]()
    assert not any(name.startswith("torch") for name in set(sys.modules) - before)


def test_a_recipe_gets_only_what_it_needs():
    assert "class Recording" not in join("nvtx") and "class Watcher" not in join("window")
    assert "libcuda" not in join("live") and "libcuda" in join("live_graphs")
