import pytest
from support import ROOT, run


@pytest.mark.parametrize("name", ["patch", "recipe", "receipt", "trace"])
def test_replay(name):
    inputs = [*ROOT.glob(f"tests/fuzz/corpus/{name}/*"), *ROOT.glob("tests/fixtures/**/*.*")]
    done = run(*inputs, program=ROOT / f"build-test/tests/{name}-fuzzer")
    assert done.out == f"replayed {len(inputs)}\n"
