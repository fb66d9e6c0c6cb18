"""A server whose shape is chosen by shape.json. It writes down all that it can see of itself.

It serves until a file `end` appears, or for as many steps as `limit` says.
"""

import asyncio
import ctypes
import gc
import itertools
import json
import os
import queue
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Iterator

import torch
from servers.kinds import BEHAVIOURS, Plain
from servers.shapes import COVERAGE_TOOL, stage_of

with open("shape.json") as file:
    SHAPE = json.load(file)
LOG = os.open("seen", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
WATCHED = [signal.SIGTERM, signal.SIGINT, signal.SIGURG, signal.SIGUSR1, signal.SIGALRM]
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 8))
served = threading.Event()
profiles_itself = threading.Event()
once = {"own profiler", "traffic"}
behaviour: Plain
first_interpreter: list[float]


def see(kind: str, *what: Any) -> None:
    os.write(LOG, json.dumps([kind, *what]).encode() + b"\n")


def is_profiled() -> bool:
    flag = torch.autograd.profiler._is_profiler_enabled
    monitoring = getattr(sys, "monitoring", None)
    tools = set(range(6)) - {COVERAGE_TOOL}
    is_traced = sys.gettrace() or (monitoring and any(map(monitoring.get_tool, tools)))
    return bool(flag or torch.autograd._profiler_enabled() or sys.getprofile() or is_traced)


def is_first(what: str) -> bool:
    """True once, in a capture."""
    is_it = what in once and torch.autograd.profiler._is_profiler_enabled
    if is_it:
        once.discard(what)
    return bool(is_it)


def handlers() -> list[str]:
    found = [getattr(it, "func", it) for it in map(signal.getsignal, WATCHED)]
    return [getattr(handler, "__qualname__", str(handler)) for handler in found]


def interpreter() -> list[float]:
    """What a watch changes for a while."""
    return [sys.getswitchinterval(), len(gc.callbacks), gc.isenabled()]


def compute(number: int) -> float:
    with torch.no_grad():
        return float(model(torch.full((4, 8), float(number))).sum())


def fork(number: int) -> None:
    child = os.fork()
    if not child:
        signal.alarm(30)
        is_changed = interpreter() != first_interpreter
        # A child inherits the flag of the server's own profiler, if another thread is inside it.
        is_changed |= is_profiled() and not profiles_itself.is_set()
        # This also runs the destructors of C++, as a child does that returns from its program.
        ctypes.PyDLL(None).exit(1 if is_changed or not compute(number) else 0)
    see("step", number, "child", os.waitpid(child, 0)[1])


def use_own_profiler() -> None:
    profiles_itself.set()
    with torch.profiler.profile() as own:
        compute(0)
    profiles_itself.clear()
    assert any(event.name == "aten::relu" for event in own.events())


def step(number: int) -> float:
    if SHAPE["fork"] == "in a step" and number % 4 == 3:
        fork(number)
    if SHAPE["own profiler"] and is_first("own profiler"):
        use_own_profiler()
    behaviour.in_step()
    see("profiled", number, is_profiled())
    see("step", number, compute(number), handlers(), os.environ.get("TEARDOWN_CUPTI"))
    return compute(number)


async def async_step(number: int) -> float:
    await asyncio.sleep(0.001)
    behaviour.in_step()
    see("profiled", number, is_profiled())
    see("step", number, compute(number), handlers())
    return compute(number)


def requests() -> Iterator[int]:
    for number in itertools.islice(itertools.count(), SHAPE.get("limit")):
        if os.path.exists("end"):
            return
        if SHAPE["fork"] == "between steps" and number % 4 == 3:
            fork(number)
        if SHAPE["traffic"] != "steady" and is_first("traffic"):
            for pause in [1.6] if SHAPE["traffic"] == "blocks" else [0.01] * 160:
                time.sleep(pause)
        time.sleep(0 if "limit" in SHAPE else 0.005)
        see("request", number, stage_of(number))
        see("changed", number, interpreter() != first_interpreter)
        yield number
        behaviour.after_request(number)


def in_new_thread(work: Callable[..., Any], *arguments: Any) -> None:
    results: queue.Queue[Any] = queue.Queue()
    thread = threading.Thread(target=lambda: results.put(work(*arguments)))
    thread.start()
    thread.join()
    results.get_nowait()


async def serve_overlapping() -> None:
    tasks = []
    for number in requests():
        tasks.append(asyncio.ensure_future(async_step(number)))
        await asyncio.sleep(0)
    await asyncio.gather(*tasks)


def serve() -> None:
    global behaviour, first_interpreter
    compute(0)  # A child can hang if it is forked while another thread runs the model's first call.
    behaviour = BEHAVIOURS[SHAPE["kind"]](is_timed="limit" not in SHAPE)
    first_interpreter = interpreter()
    if SHAPE["steps"] == "asyncio":
        asyncio.run(serve_overlapping())
    elif SHAPE["steps"] == "pool":
        with ThreadPoolExecutor(3) as pool:
            for result in [pool.submit(step, number) for number in requests()]:
                result.result()
    elif SHAPE["steps"] == "a thread each":
        for number in requests():
            in_new_thread(step, number)
    else:
        for number in requests():
            step(number)
    see("kind", behaviour.finish())


def serve_and_wake_main() -> None:
    serve()
    served.set()
    while SHAPE["main"] in ("pause", "poll") and not main_is_awake.wait(0.01):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)


def wait_on_main(worker: threading.Thread) -> None:
    if SHAPE["main"] == "pause":
        signal.pause()
    elif SHAPE["main"] == "poll":
        ctypes.CDLL(None).poll(None, 0, -1)
    elif SHAPE["main"] == "sleep":
        while worker.is_alive():
            time.sleep(0.02)
    else:
        worker.join()
    see("main woke", served.is_set())
    main_is_awake.set()


def keep_busy() -> None:
    tensor = torch.ones(4, 4)
    while not served.is_set():
        for _ in range(10):
            torch.cat([tensor, tensor]).add(1).sum()
        time.sleep(0.002)


def inject_fault(owner: str, name: str, when: str) -> None:
    """The first call of this function of the profiler raises, before or after its work."""
    holder = eval(owner)
    real, calls = getattr(holder, name), itertools.count()

    def failing(*arguments: Any, **keywords: Any) -> Any:
        if next(calls):
            return real(*arguments, **keywords)
        see("fault")
        if when == "after":
            real(*arguments, **keywords)
        raise RuntimeError("the planted fault")

    setattr(holder, name, failing)


def on_wake(*_: Any) -> None:
    pass


def on_sigterm(*_: Any) -> None:
    sys.exit(7)


def main() -> None:
    warnings.simplefilter("ignore")
    sys.setswitchinterval(1e-4)  # Races show sooner.
    signal.signal(signal.SIGUSR1, on_wake)
    if SHAPE["handlers"]:
        signal.signal(signal.SIGTERM, on_sigterm)
        signal.signal(signal.SIGURG, lambda *_: see("SIGURG"))
    if SHAPE["fault"]:
        inject_fault(*SHAPE["fault"])
    sides = [threading.Thread(target=keep_busy) for _ in range(SHAPE["side threads"])]
    for side in sides:
        side.start()
    if SHAPE["main"] == "serves":
        serve()
        served.set()
    else:
        worker = threading.Thread(target=serve_and_wake_main, daemon=True)
        worker.start()
        wait_on_main(worker)
    for side in sides:
        side.join()
    see("ending", handlers())
    if SHAPE["ending"] == "SIGTERM":
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(60)
    elif SHAPE["ending"] == "exception":
        raise LookupError
    sys.exit(SHAPE["ending"])


main_is_awake = threading.Event()

if __name__ == "__main__":
    main()
