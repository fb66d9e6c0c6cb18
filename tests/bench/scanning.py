"""scan, beside a plain text search."""

import argparse
import subprocess
from pathlib import Path

from measure import PROGRAM, measure, print_costs


def beside_ripgrep(options: argparse.Namespace, work: Path) -> None:
    ask = [options.python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    tree = subprocess.run(ask, check=True, capture_output=True, text=True).stdout.strip()
    costs = measure(
        {
            "rg -l -tpy profiler": ["rg", "-l", "-tpy", "profiler", tree],
            "scan": [PROGRAM, "scan", tree],
        }
    )
    files = sum(1 for _ in Path(tree).rglob("*.py"))
    print_costs(f"Scanning a site-packages of {files} Python files", costs, "rg -l -tpy profiler")
