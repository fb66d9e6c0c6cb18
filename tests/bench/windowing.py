"""What a window costs the calls outside it."""

import argparse
import subprocess
from pathlib import Path

from measure import PROGRAM

ENGINE = """\
import timeit
class Engine:
    def bare(self, batch): return batch
    def step(self, batch): return batch
if __name__ == "__main__":
    for call in (Engine().bare, Engine().step):
        print(min(timeit.repeat(lambda: call(1), number=5000, repeat=200)) / 5000 * 1e9)
"""


def outside(options: argparse.Namespace, work: Path) -> None:
    engine = work / "engine.py"
    engine.write_text(ENGINE)
    subprocess.run(
        [
            PROGRAM,
            "-q",
            "--source",
            engine,
            "--in-place",
            "--patch=window",
            "--set=function=Engine.step",
            "--set=start=1000000000",
        ],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    bare, wrapped = map(float, subprocess.check_output([options.python, engine]).split())
    print(
        f"\nA call outside the window: {wrapped:.0f} ns against {bare:.0f} ns bare, "
        f"{wrapped - bare:.0f} ns more ({wrapped / bare:.1f} times an empty call)"
    )
