"""Measure time and memory. Compare only figures from one run."""

import argparse
import tempfile
from pathlib import Path

import capturing
import comparing
import lending
import noting
import patching
import reporting
import scanning
import tracing
import watching
import windowing

SECTIONS = {
    "patch": patching.side_by_side,
    "growth": patching.growth,
    "scan": scanning.beside_ripgrep,
    "function": scanning.for_a_function,
    "window": windowing.outside,
    "live": capturing.live,
    "watch": watching.small_server,
    "watch-hour": watching.hour,
    "watch-vllm": watching.beside_py_spy,
    "graphs": noting.graphs,
    "check": tracing.check,
    "layers": tracing.layers,
    "report": reporting.beside_analyser,
    "report-growth": reporting.growth,
    "report-shapes": reporting.shapes,
    "report-ranks": reporting.ranks,
    "diff": comparing.wall_limit,
    "lend-growth": lending.growth,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=SECTIONS, help="run just this section")
    parser.add_argument("--script", help="make_trtllm_py_executor_override.py, to compare with")
    parser.add_argument("--executor", help="a real py_executor.py, in place of a generated one")
    parser.add_argument("--released", help="another static binary, to time beside this one")
    parser.add_argument("--analyser", help="analyze_llm_torch_profile.py, to compare with")
    parser.add_argument("--trace", help="a real gzip trace, in place of a generated one")
    parser.add_argument("--vllm", help="a folder that holds the package vllm, to search in")
    parser.add_argument("--python", help="a Python with PyTorch; ./dev gives its own")
    parser.add_argument("--peers", help="the folder with ast-grep and a Python that has LibCST")
    parser.add_argument("--cache", type=Path, help="where ./dev has installed vLLM and py-spy")
    options = parser.parse_args()
    if not options.script:
        print("The replaced script is left out; give its path with --script.")
    for name in options.only or SECTIONS:
        with tempfile.TemporaryDirectory() as work:
            SECTIONS[name](options, Path(work))


if __name__ == "__main__":
    main()
