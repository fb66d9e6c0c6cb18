"""Compare the FLOPs and bytes of matrix products in `trace report` with TraceLens's GEMM.csv."""

import argparse
import csv
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trace_agreement import PROGRAM, run_report

TOLERANCE = 0.01
# For each of our fields, TraceLens's column for one call, and that column's unit.
COLUMNS = {"flops": ("GFLOPS_first", 10**9), "bytes": ("Data Moved (MB)_first", 2**20)}


def differences(ours: dict[str, Any], theirs: dict[str, str]) -> Iterator[str]:
    for field, (column, unit) in COLUMNS.items():
        expected = float(theirs[column]) * unit
        found = (ours[field] or 0) / ours["count"]
        if abs(found - expected) > TOLERANCE * expected:
            yield f"{field} {found:.0f}, not {expected:.0f}"


def compare(calls: list[dict[str, Any]], table: Path) -> Counter[str]:
    """Prints each row of the table that does not agree, and counts the outcomes."""
    csv.field_size_limit(sys.maxsize)
    counts: Counter[str] = Counter()
    for theirs in csv.DictReader(table.read_text().splitlines()):
        product = theirs["name"], json.loads(theirs["Input Dims_first"])
        rows = [row for row in calls if (row["operator"], row["shapes"]) == product]
        costed = [row for row in rows if row["flops"] is not None]
        faults = {fault for row in costed for fault in differences(row, theirs)}
        if not rows:  # It only wraps the operator that launches, or its graph has no shapes.
            outcome = "is not listed"
        elif not costed:
            outcome = "has no cost"
        else:
            outcome = "differs" if faults else "agrees"
        counts[outcome] += 1
        if outcome != "agrees":
            print(*product, outcome, *sorted(faults))
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("table", type=Path, help="the GEMM.csv that TraceLens wrote for it")
    parser.add_argument("--stacks-from", type=Path)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    options = parser.parse_args()
    lending = [f"--stacks-from={options.stacks_from}"] if options.stacks_from else []
    report = json.loads(run_report(options.program, options.trace, "--format=json", *lending))
    counts = compare(report["traces"][0]["calls"], options.table)
    print(dict(counts))
    return 0 if counts["agrees"] and not counts["differs"] + counts["has no cost"] else 1


if __name__ == "__main__":
    sys.exit(main())
