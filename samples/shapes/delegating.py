"""The shape of py_executor.py in the releases that have the lazy manager."""

from types import SimpleNamespace

from lazy_manager import PyExecutorProfileManager


class PyExecutor(SimpleNamespace):
    def run(self) -> None:
        PyExecutorProfileManager(self).profile_step()(0)
