"""A test that takes `server` runs once for each setup. All tests of a setup share one server."""

import os
from pathlib import Path

import pytest
from serving import wait_until
from vllm_server import COMPILED, SETUPS, Installation, Server, Setup
from vllm_traffic import PAIR, SHORT, VARIED


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    if "SITE_WITH_VLLM" not in os.environ:
        pytest.skip("needs SITE_WITH_VLLM, which ./dev test-vllm sets")
    return Installation(Path(os.environ["SITE_WITH_VLLM"]), tmp_path_factory.mktemp("vllm"))


@pytest.fixture(scope="session")
def unpatched_answers(installation):
    """Fills the compile cache, and gives the right text for each request but LONG.

    It holds for every setup: in float32, neither compiling nor a second worker changes the logits
    by enough to change a token.
    """
    with Server(installation, COMPILED) as server:
        answers = {request: server.greedy_text(request) for request in (SHORT, PAIR, *VARIED)}
        assert not server.control.exists()
    return answers


@pytest.fixture(scope="session", params=SETUPS, ids=str)
def server(request, installation, unpatched_answers):
    """A patched server. The unpatched one has come and gone before it starts."""
    with installation.patched(), Server(installation, request.param) as server:
        wait_until(lambda: len(server.workers()) == server.setup.workers, server.process)
        yield server
        assert server.process.poll() is None
        assert "Traceback" not in server.log()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """pytest's own order would start a server again for a test that takes only some setups."""

    def place(item):
        setup = item.callspec.params.get("server") if hasattr(item, "callspec") else None
        return SETUPS.index(setup) if isinstance(setup, Setup) else -1

    items.sort(key=place)
