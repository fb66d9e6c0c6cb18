"""What `watch` learns from a stand-in for nvidia-smi."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from capturing import Background, capture, until
from support import patched, report, run, write
from watch_stand_in import watch, watch_report, watches

# Like the real one, it refuses a field that it does not know, and has units unless told otherwise.
NVIDIA_SMI = """#!/usr/bin/python3 -S
import json, sys
machine = json.load(open("machine.json"))
kind, fields = sys.argv[1].split("=")
assert sys.argv[2:] == ["--format=csv,noheader,nounits"]
for row in machine[kind]:
    print(", ".join(str(row[field]) for field in fields.split(",")))
"""
PID = os.getpid()  # This process holds the stand-ins' locks.


def gpu(index, busy=61, mhz=1980, reasons=0, used=70000, spelling="event"):
    return {
        **{"uuid": f"GPU-{index}", "index": index, "name": "NVIDIA H200", "memory.used": used},
        **{"utilization.gpu": busy, "clocks.sm": mhz, "clocks.max.sm": 1980},
        f"clocks_{spelling}_reasons.active": f"0x{reasons:016X}",
    }


@pytest.fixture
def machine(monkeypatch):
    def make(gpus=(), users=(), program=NVIDIA_SMI):
        users = [{"pid": pid, "gpu_uuid": f"GPU-{index}"} for pid, index in users]
        write("machine.json", json.dumps({"--query-gpu": gpus, "--query-compute-apps": users}))
        Path(write("bin/nvidia-smi", program)).chmod(0o755)

    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")
    return make


@pytest.fixture
def on_cuda():
    with open("nvidia-uvm", "w"):
        yield


def devices_in(result):
    trace = json.loads(gzip.decompress(Path(result["traces"][0]["path"]).read_bytes()))
    return trace["patchExecutor"]["watch"]["devices"]


def watch_until_known(worker):
    with Background("--seconds=100", command="watch") as running:
        until(lambda: worker.requests and worker.requests[-1]["devices"])
        running.process.send_signal(signal.SIGINT)
        return running.result()


@pytest.mark.parametrize("spelling", ["event", "throttle"])
def test_only_the_workers_gpus_get_into_the_trace(stand_in, machine, spelling):
    ours = gpu(1, mhz=990, reasons=0x45, spelling=spelling)
    machine([gpu(0, busy=100, spelling=spelling), ours], users=[(1, 0), (PID, 1)])
    (device,) = devices_in(watch_until_known(stand_in(watches)))
    assert device.pop("readings") == device.pop("throttled_readings") > 0
    assert device == {
        **{"index": 1, "name": "NVIDIA H200", "busy_percent": 61, "max_mhz": 1980},
        **{"throttled_mhz": 990, "reasons": ["power cap", "temperature"]},
    }


def test_a_container_with_a_gpu_for_each_worker_needs_no_pids(stand_in, machine, on_cuda):
    machine([gpu(0, busy="[N/A]", mhz="[N/A]")], users=[(1, 0)])
    result = watch_until_known(stand_in(watches, pid=PID))
    (device,) = devices_in(result)
    assert device["busy_percent"] is device["throttled_readings"] is None and not result["notes"]


@pytest.mark.parametrize(
    "gpus, pid",
    [([gpu(0), gpu(1)], PID), ([gpu(0, used=4)], PID), ([gpu(0)], 7)],
    ids=["more GPUs than workers", "an unused GPU", "another container"],
)
def test_gpus_that_may_be_anothers_give_a_note_and_no_facts(stand_in, machine, on_cuda, gpus, pid):
    machine(gpus)
    stand_in(watches, pid=pid)
    result = watch_report("--seconds=2")
    assert devices_in(result) is None and "does not tell which" in result["notes"][0]


@pytest.mark.parametrize("users, boot", [([], {}), ([(PID, 0)], {"boot": "another machine"})])
def test_a_server_on_a_cpu_or_elsewhere_is_not_given_this_gpu(stand_in, machine, users, boot):
    machine([gpu(0)], users)
    stand_in(watches, pid=PID, **boot)
    result = watch_report("--seconds=1.5")
    assert devices_in(result) is None and not result["notes"]


@pytest.mark.parametrize(
    "script, seconds, note",
    [("exit 9", 2, "nvidia-smi failed"), ("echo $$ >pid; exec sleep 999", 6, "nvidia-smi hangs")],
)
def test_a_broken_program_costs_only_its_facts(stand_in, machine, on_cuda, script, seconds, note):
    machine(program=f"#!/bin/sh\n{script}\n")
    stand_in(watches, pid=PID)
    result = watch_report(f"--seconds={seconds}")
    assert devices_in(result) is None
    assert result["notes"] == [f"nothing is known of the GPUs: {note}"]
    if Path("pid").exists():
        until(lambda: not Path(f"/proc/{Path('pid').read_text().strip()}/exe").exists())


SERVER = """
import time
def step():
    time.sleep(0.02)  # As a wait for the device would.
if __name__ == "__main__":
    while True:
        step()
"""


def slow_devices(path):
    (trace,) = report("trace", "report", path)["traces"]
    return [finding for finding in trace["findings"] if finding["kind"] == "slow-device"]


def test_a_throttled_gpu_is_found_on_a_real_server(machine):
    write("server.py", patched(SERVER, "--patch=live", "--set=function=step"))
    environment = {**os.environ, "PATCH_EXECUTOR_CONTROL": "control"}
    with subprocess.Popen([sys.executable, "server.py"], env=environment) as server:
        try:
            machine([gpu(3, busy=90, mhz=990, reasons=0x20)], users=[(server.pid, 3)])
            until(lambda: " busy " in capture("--list").out)
            done = watch("--seconds=3")
        finally:
            server.kill()
    assert "of 1 worker. GPU busy 90%." in done.err
    assert "1. GPU 3 is throttled to 990 of 1980 MHz" in done.err and "(temperature)" in done.err
    (finding,) = slow_devices("traces")
    assert 20 < finding["percent"] < 50

    trace = json.loads(gzip.decompress(Path(done.out.strip()).read_bytes()))
    facts = trace["patchExecutor"]["watch"]
    (device,) = facts["devices"]
    for change in [
        {"throttled_mhz": 1700},
        {"readings": 100, "throttled_readings": 5},
        {"busy_percent": 5},
        *({key: None} for key in ["max_mhz", "readings", "throttled_mhz", "busy_percent"]),
    ]:
        facts["devices"] = [{**device, **change}]
        assert not slow_devices(write("changed.json", json.dumps(trace))), change
    assert "GPU busy" not in run("trace", "report", "changed.json").out
