"""Writes Nsight Systems exports: the real tables, with the columns that matter and a few others."""

import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Optional

PUSH_POP, START_END = 59, 60
GPU_WORK = """start INTEGER NOT NULL, end INTEGER NOT NULL, deviceId INTEGER NOT NULL DEFAULT 0,
    streamId INTEGER NOT NULL DEFAULT 7, correlationId INTEGER, globalPid INTEGER,
    graphNodeId INTEGER"""
SCHEMA = f"""
CREATE TABLE StringIds (id INTEGER NOT NULL PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE ENUM_NSYS_EVENT_TYPE (id INTEGER NOT NULL PRIMARY KEY, name TEXT, label TEXT);
INSERT INTO ENUM_NSYS_EVENT_TYPE (id, name)
    VALUES ({PUSH_POP}, 'NvtxPushPopRange'), ({START_END}, 'NvtxStartEndRange');
CREATE TABLE NVTX_EVENTS (start INTEGER NOT NULL, end INTEGER, eventType INTEGER NOT NULL,
    text TEXT, globalTid INTEGER, textId INTEGER, domainId INTEGER);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start INTEGER NOT NULL, end INTEGER NOT NULL,
    globalTid INTEGER, correlationId INTEGER, nameId INTEGER NOT NULL DEFAULT 0);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL ({GPU_WORK}, demangledName INTEGER NOT NULL);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY ({GPU_WORK}, bytes INTEGER, copyKind INTEGER DEFAULT 1);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET ({GPU_WORK}, bytes INTEGER);
"""

# Turns all but the first kernel of each replay into one row, as nsys does by default.
WHOLE_GRAPHS = """
CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS
    SELECT min(start) AS start, max(end) AS end, deviceId, streamId, correlationId, globalPid,
        1 AS graphId, 2 AS graphExecId
    FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE graphNodeId > 1 GROUP BY globalPid, correlationId;
DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE graphNodeId > 1;
"""

# A layer's number, or None for what is between layers; then the names of its kernels.
Part = tuple[Optional[int], Sequence[str]]


class Export:
    """A kernel takes `scale` ns for each letter of its name, and starts 10 ns after the last."""

    def __init__(self, path: Path, string_ids: bool = False) -> None:
        self.database = sqlite3.connect(path)
        self.database.executescript(SCHEMA)
        self.string_ids = string_ids
        self.strings: dict[str, int] = {}
        self.process(100)

    def process(self, pid: int) -> None:
        """Times and correlation ids start again, so they collide with other processes'."""
        self.global_pid = 1 << 48 | pid << 24
        self.thread = self.global_pid | pid + 1
        self.cpu = self.correlation = 0

    def insert(self, table: str, columns: str, rows: Iterable[Sequence[object]]) -> None:
        marks = ", ".join("?" for _ in columns.split())
        names = ", ".join(columns.split())
        self.database.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", rows)

    def string(self, text: str) -> int:
        return self.strings.setdefault(text, len(self.strings) + 1)

    def mark(self, start: int, label: str, kind: int = PUSH_POP) -> None:
        self.cpu += 1
        text, text_id = (None, self.string(label)) if self.string_ids else (label, None)
        self.insert(
            "NVTX_EVENTS",
            "start end eventType text textId globalTid",
            [(start, self.cpu - 1, kind, text, text_id, self.thread)],
        )

    def iteration(self, label: str, parts: Sequence[Part], scale: int, graph: bool = False) -> None:
        start = self.cpu
        gpu = start + 10**9  # The GPU lags, so only the launch can place a kernel.
        launches: list[Sequence[int]] = []
        work: dict[str, list[Sequence[Optional[int]]]] = {"KERNEL": [], "MEMCPY": [], "MEMSET": []}
        node = 0
        for layer, names in parts:
            layer_start = self.cpu
            for name in names:
                if not graph or not launches:
                    self.correlation += 1
                    launches.append((self.cpu + 1, self.cpu + 3, self.thread, self.correlation))
                    self.cpu += 5
                node += 1
                end = gpu + scale * len(name)
                work[name.upper() if name in ("Memcpy", "Memset") else "KERNEL"].append(
                    (
                        gpu,
                        end,
                        self.correlation,
                        self.global_pid,
                        node if graph else None,
                        self.string(name),
                    )
                )
                gpu = end + 10
            if layer is not None and not graph:
                self.mark(layer_start, f"layer_wise_benchmarks layer_idx {layer}")
        self.mark(start, label)
        self.insert("CUPTI_ACTIVITY_KIND_RUNTIME", "start end globalTid correlationId", launches)
        for table, rows in work.items():
            last = "demangledName" if table == "KERNEL" else "bytes"
            self.insert(
                f"CUPTI_ACTIVITY_KIND_{table}",
                f"start end correlationId globalPid graphNodeId {last}",
                reversed(rows),
            )

    def close(self, script: str = "") -> None:
        self.insert("StringIds", "value id", self.strings.items())
        self.database.commit()
        self.database.executescript(script)
        self.database.close()
