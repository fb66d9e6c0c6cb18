"""Running `watch`, and the script with which a stand-in answers it."""

import json
import time

from capturing import FRAME
from support import report, run


def sampled(process, start, seconds, devices=None):
    """A watch's trace of a process that was idle from `start`, in seconds of the epoch."""
    pid, role, microseconds = process.status["pid"], process.status["role"], int(seconds * 1e6)
    frame = {**FRAME, "pid": pid, "tid": pid, "ts": 0, "dur": microseconds}
    facts = {"role": role, "thread": pid, "start_ns": 0, "end_ns": microseconds * 1000}
    facts["devices"] = devices
    trace = {"baseTimeNanoseconds": int(start * 1e9)}
    if role == "worker":
        trace["distributedInfo"] = {"rank": process.status["rank"]}
    trace["traceEvents"] = [frame, {**frame, "name": "<blocked>"}]
    return json.dumps({**trace, "patchExecutor": {"format": 1, "watch": facts}})


def watches(process, request):
    """As the helper does, it ends when the time is up or it is told to."""
    if not process.state(request):
        process.since = time.time()
        process.answer(request, "timing")
    seconds = time.time() - process.since
    if request["finish"] or seconds > request["seconds"]:
        process.finish(request, sampled(process, process.since, seconds, request["devices"]))


def watch(*options, **more):
    return run("watch", "--control=control", "--seconds=0.2", *options, **more)


def watch_report(*options, **more):
    return report("watch", "--control=control", "--seconds=0.2", *options, **more)
