import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Every test works in an empty folder, away from the user's settings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    ambient = (
        "GIT_AUTHOR",
        "GIT_COMMITTER",
        "GIT_CONFIG",
        "GIT_DIR",
        "XDG_",
        "PATCH_EXECUTOR_",
        "EMAIL",
        "VIRTUAL_ENV",
        "CONDA_PREFIX",
        "PYTHONPATH",
        "NO_COLOR",
        "RANK",
    )
    for name in [name for name in os.environ if name.startswith(ambient)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    # The tests already run side by side, so threads in PyTorch would only fight for the cores.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture
def stand_in():
    """Makes scripted stand-ins for a server's processes, with pids from 7."""
    from capturing import StandIn, records  # Here, so that this file also works alone.

    made = []

    def make(script=records(), **options):
        made.append(StandIn(f"p{len(made)}", script, **{"pid": 7 + len(made), **options}))
        return made[-1]

    yield make
    for process in made:
        process.stop()


@pytest.fixture(scope="session")
def serve_python():
    """A Python that has transformers and all that `transformers serve` needs. Do not patch it."""
    if "SERVE_PYTHON" not in os.environ:
        pytest.skip("needs SERVE_PYTHON, which ./dev test-serving sets")
    return Path(os.environ["SERVE_PYTHON"])


@pytest.fixture(scope="session")
def tiny_model(serve_python, tmp_path_factory):
    """The folder of a random four-layer Llama."""
    folder = tmp_path_factory.mktemp("model")
    script = Path(__file__).parent / "capture/tiny_model.py"
    subprocess.run([serve_python, script, folder], check=True)
    return folder


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """A store with the base image. It is removed afterwards, as every image is a whole copy."""
    from images import Store  # Here, so that this file also works alone.

    folder = tmp_path_factory.mktemp("store")
    yield Store(folder)
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def chromium():
    from browser import start_chromium  # Here, so that this file also works alone.

    with start_chromium() as driver:
        yield driver


def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):
        return  # A worker of pytest-xdist. The controller sees the reports of them all.
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("CI"):
        print("\nin CI, a skipped test is a failure")
        session.exitstatus = 1
