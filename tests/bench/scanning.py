"""scan and the search for a function, beside a plain text search."""

import argparse
import subprocess
from pathlib import Path

from measure import PROGRAM, measure, print_costs


def site_packages(python: str) -> str:
    ask = [python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    return subprocess.run(ask, check=True, capture_output=True, text=True).stdout.strip()


def for_a_function(options: argparse.Namespace, work: Path) -> None:
    """In vLLM if it is given, else in PyTorch. No recipe lists the file of either function."""
    if options.vllm:
        root, package, function = options.vllm, "vllm", "GPUModelRunner._update_states"
    else:
        root, package, function = site_packages(options.python), "torch", "Adam.step"
    folder = Path(root, package)
    patch = ["--patch=nvtx", f"--set=function={function}", "--dry-run"]
    costs = measure(
        {
            "rg -l": ["rg", "-l", "-tpy", function.split(".")[-1], folder],
            "--package": [PROGRAM, "--package", package, "--root", root, *patch],
        }
    )
    files = sum(1 for _ in folder.rglob("*.py"))
    print_costs(f"Finding and patching {function} in {files} files of {package}", costs, "rg -l")


def beside_ripgrep(options: argparse.Namespace, work: Path) -> None:
    tree = site_packages(options.python)
    costs = measure(
        {
            "rg -l -tpy profiler": ["rg", "-l", "-tpy", "profiler", tree],
            "scan": [PROGRAM, "scan", tree],
        }
    )
    files = sum(1 for _ in Path(tree).rglob("*.py"))
    print_costs(f"Scanning a site-packages of {files} Python files", costs, "rg -l -tpy profiler")
