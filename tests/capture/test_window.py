"""The window recipe under real PyTorch."""

import os
import re
import subprocess
import sys

import pytest
from engine import LOOP, calls, program, traces, window
from support import needs_torch, patched, read_trace, run, run_ranks, wrap_and_run, write

pytestmark = [pytest.mark.recording, needs_torch]


def has_frames(path):
    return any(
        event.get("cat") == "python_function" and event["name"].endswith(": work")
        for event in read_trace(path)
    )


def test_the_chosen_calls_and_the_moment_of_writing():
    output = wrap_and_run(
        program("""
        for n in range(9):
            Engine().step(n)
            assert os.path.exists("traces") == (n >= 4)
    """),
        *window("start=2", "steps=3"),
    )
    (trace,) = traces()
    assert calls(trace) == [2, 3, 4] and has_frames(trace) and trace.name in output
    assert re.fullmatch(
        r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d\.rank0\..+\.pt\.trace\.json\.gz", trace.name
    )


@pytest.mark.parametrize("ranks, expected", [("1", ["rank1"]), ("all", ["rank0", "rank1"])])
def test_ranks_joined_by_gloo(ranks, expected):
    # RANK is made wrong, to show that the process group decides.
    write(
        "main.py",
        patched(
            program("""
        rank, os.environ["RANK"] = int(os.environ["RANK"]), "7"
        torch.distributed.init_process_group(
            "gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=2)
        for n in range(9):
            Engine().step(n + 10 * rank)
            torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    """),
            *window("start=1", "steps=2", f"ranks={ranks}"),
        ),
    )
    run_ranks("main.py", env={"GLOO_SOCKET_IFNAME": "lo"})
    found = {trace.name.split(".")[1]: calls(trace) for trace in traces() if has_frames(trace)}
    assert found == {rank: {"rank0": [1, 2], "rank1": [11, 12]}[rank] for rank in expected}


@pytest.mark.parametrize("variable", ["RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"])
def test_ranks_without_a_process_group(variable):
    write(
        "main.py",
        patched(
            program(f"os.environ['{variable}'] = os.environ.pop('RANK')\n{LOOP}"),
            *window("ranks=1"),
        ),
    )
    run_ranks("main.py")
    (trace,) = traces()
    assert ".rank1." in trace.name and calls(trace) == [0, 1, 2, 3, 4] and has_frames(trace)


def test_each_kind_of_function_counts_for_itself_and_nothing_is_overwritten():
    kinds = """
    @staticmethod
    def static(n): return work(n)
    @classmethod
    def klass(cls, n): return work(n) * (cls is Sub)
    @torch.no_grad()
    def decorated(self, n): return work(n) * (not torch.is_grad_enabled())
    @torch.no_grad()
    async def later(self, n): return work(n)
    def __private(self, n): return work(n)
    class Inner:
        def deep(self, n): return work(n)
class Sub(Engine): pass
def plain(n, /, *, m=0): return work(n)
"""
    names = ["static", "klass", "decorated", "later", "__private", "Inner.deep"]
    options = [
        word
        for name in [f"Engine.{name}" for name in names] + ["plain"]
        for word in window("start=1", "steps=1", function=name)
    ]
    wrap_and_run(
        program(
            """
        e = Sub()
        for k, f in enumerate([e.static, e.klass, e.decorated, lambda n: asyncio.run(e.later(n)),
                               e._Engine__private, e.Inner().deep, plain]):
            assert [f(n) for n in range(10 * k, 10 * k + 3)] == [10 * k + 1, 10 * k + 2, 10 * k + 3]
        assert str(inspect.signature(plain)) == "(n, /, *, m=0)" and e.klass.__name__ == "klass"
        assert not inspect.iscoroutinefunction(e.later)  # Nor is what no_grad made of it.
    """,
            kinds,
        ),
        *options,
    )
    assert sorted(map(calls, traces())) == [[10 * k + 1] for k in range(7)]


def test_parameters():
    folder = 'it\'s "a"\\b\né{x}'
    wrap_and_run(program(LOOP), *window(f"dir={folder}", "gzip=false", "with_stack=false"))
    (trace,) = traces(folder)
    assert trace.suffix == ".json" and calls(trace) == [0, 1, 2, 3, 4] and not has_frames(trace)


def test_variables():
    source, options = program(LOOP), window("ranks=5")
    variables = {"PATCH_EXECUTOR_RANKS": "0-1,7", "PATCH_EXECUTOR_TRACE_DIR": "elsewhere"}
    wrap_and_run(source, *options, env={**variables, "PATCH_EXECUTOR_WINDOW": "off"})
    assert not traces("elsewhere")
    wrap_and_run(source, *options, env={**variables, "PATCH_EXECUTOR_WINDOW": "6:2"})
    assert list(map(calls, traces("elsewhere"))) == [[6, 7]]
    output = wrap_and_run(
        source, *options, env={"PATCH_EXECUTOR_WINDOW": "6", "PATCH_EXECUTOR_RANKS": "all"}
    )
    assert "ignoring PATCH_EXECUTOR_WINDOW" in output and calls(traces()[0]) == [0, 1, 2, 3, 4]


def test_a_profiler_of_ones_own():
    handler = "lambda profiler: profiler.export_chrome_trace('m.json')"
    own = f"    mine = torch.profiler.profile(on_trace_ready={handler})"
    wrap_and_run(program(LOOP, own), *window("profiler=self.mine", "steps=2"))
    assert calls("m.json") == [0, 1] and not traces()


THREAD = """
    called, go_on = threading.Event(), threading.Event()
    def loop():
        Engine().step(0), Engine().step(1)
        called.set(), go_on.wait()
        Engine().step(2)
    thread = threading.Thread(target=loop, daemon=True)
    thread.start(), called.wait()
"""
ASYNC = """
async def later(n, pause):
    await asyncio.sleep(pause)
    return 1 / (work(n) - 2)
async def serve():
    tasks = [asyncio.create_task(later(*call)) for call in [(0, .2), (1, 0), (2, 99)]]
    await asyncio.wait(tasks[:2])
    assert tasks[1].exception() and not os.path.exists("traces")
    tasks[2].cancel()
    await asyncio.wait(tasks)
    assert os.listdir("traces")
"""


@pytest.mark.parametrize(
    "main, steps, expected, words",
    [
        pytest.param(
            """
        Engine().step(0)
        try: Engine().step(1, fail=True)
        except KeyError: Engine().step(2)
        else: exit(1)
     """,
            2,
            [[0, 1]],
            "wrote",
            id="exception",
        ),
        pytest.param(LOOP, 0, [list(range(9))], "wrote", id="open at exit"),
        pytest.param(
            "Engine().step(0); Engine.step.stop_profiler(); Engine().step(1)",
            0,
            [[0]],
            "wrote",
            id="stopped",
        ),
        pytest.param(
            THREAD + "    go_on.set(), thread.join()", 3, [[0, 1, 2]], "wrote", id="daemon"
        ),
        pytest.param(
            THREAD + "    Engine.step.stop_profiler(), go_on.set(), thread.join()",
            0,
            [[0, 1]],
            "wrote",
            id="daemon, stopped from outside",
        ),
        pytest.param(
            THREAD + "    go_on.set(), thread.join()",
            9,
            [[0, 1, 2]],
            "wrote",
            id="the thread ends first",
        ),
        pytest.param(
            f"with torch.profiler.profile():\n    {LOOP}",
            2,
            [],
            "another profiler is running",
            id="second profiler",
        ),
        pytest.param(
            f"Engine().step(0)\nwith torch.profiler.profile(): pass\n{LOOP}",
            2,
            [[0]],
            "as the program started a profiler of its own",
            id="second profiler inside",
        ),
        pytest.param(f"open('traces', 'w')\n{LOOP}", 2, [], "could not write", id="no folder"),
        pytest.param(
            f"torch.profiler.profile.export_chrome_trace = print\n{LOOP}",
            2,
            [],
            "wrote no file",
            id="silent export failure",
        ),
    ],
)
def test_life_of_a_window(main, steps, expected, words):
    output = wrap_and_run(program(main), *window(f"steps={steps}"))
    assert list(map(calls, traces())) == expected and words in output


def test_a_window_that_is_open_at_exit_on_a_blocked_thread():
    """Before PyTorch 2.14 only that thread can safely stop its profiler, so the trace is lost."""
    main = THREAD + "    print('release', torch.__version__)"
    output = wrap_and_run(program(main), *window("steps=0"))
    if tuple(map(int, re.search(r"release (\d+)\.(\d+)", output).groups())) >= (2, 14):
        assert list(map(calls, traces())) == [[0, 1]]
    else:
        assert not traces() and "it is lost unless it can wait for the thread" in output


def test_an_async_window_waits_for_its_calls():
    wrap_and_run(program("asyncio.run(serve())", ASYNC), *window("steps=3", function="later"))
    assert list(map(calls, traces())) == [[0, 1]]


def run_to_its_end(main, *options, more=""):
    write("main.py", patched(program(main, more), *options))
    return subprocess.run([sys.executable, "main.py"], capture_output=True, text=True, timeout=200)


TERMINATE = "os.kill(os.getpid(), signal.SIGTERM), time.sleep(60)"
OWN_HANDLER = "signal.signal(signal.SIGTERM, lambda *_: os._exit(7))"


@pytest.mark.parametrize(
    "main, code",
    [
        pytest.param(f"Engine().step(0), Engine().step(1)\n{TERMINATE}", -15, id="no handler"),
        pytest.param(
            f"{OWN_HANDLER}\nEngine().step(0), Engine().step(1)\n{TERMINATE}",
            7,
            id="the server's handler",
        ),
    ],
)
def test_sigterm_writes_the_trace_and_then_does_what_it_did(main, code):
    done = run_to_its_end(main, *window("steps=9"), more="import signal, time")
    assert done.returncode == code and list(map(calls, traces())) == [[0, 1]]
    assert "only 2 of 9 calls had returned, as the process got SIGTERM" in done.stderr


def test_a_window_on_another_thread_leaves_the_main_thread_and_its_handlers_alone():
    main = """
        def serve():
            for n in range(9): Engine().step(n)
            print("served", signal.getsignal(signal.SIGTERM).name, flush=True)
            time.sleep(.2), os._exit(5)
        threading.Timer(.2, serve).start()
        signal.pause()
        os._exit(1)
    """
    done = run_to_its_end(main, *window(), more="import signal, time")
    assert (done.returncode, done.stdout) == (5, "served SIG_DFL\n")
    assert list(map(calls, traces())) == [[0, 1, 2, 3, 4]]


def test_a_child_that_is_forked_in_a_window_has_no_profiler_and_the_parent_goes_on():
    main = """
        Engine().step(0)
        if not os.fork():
            os._exit(torch.autograd._profiler_enabled() or bool(sys.getprofile()))
        assert os.wait()[1] == 0
        Engine().step(1)
    """
    wrap_and_run(program(main, "import sys"), *window("steps=2"))
    assert list(map(calls, traces())) == [[0, 1]]


def test_a_forked_worker_writes_its_window_as_it_ends():
    main = """
        worker = multiprocessing.get_context("fork").Process(target=Engine().step, args=[4])
        worker.start(), worker.join()
        assert worker.exitcode == 0
    """
    wrap_and_run(program(main, "import multiprocessing"), *window())
    assert list(map(calls, traces())) == [[4]]


POOL = """
from concurrent.futures import ThreadPoolExecutor
import time
pool = ThreadPoolExecutor(4)
def slowly(n): return time.sleep(.02), work(n)
"""


def test_all_threads_of_a_pool_are_recorded_only_where_that_is_safe():
    main = "list(pool.map(slowly, range(5)))\nprint('release', torch.__version__)"
    output = wrap_and_run(program(main, POOL), *window(function="slowly"))
    (trace,) = traces()
    is_safe = tuple(map(int, re.search(r"release (\d+)\.(\d+)", output).groups())) >= (2, 14)
    assert (calls(trace) == [0, 1, 2, 3, 4]) == is_safe and calls(trace) and has_frames(trace)
    assert ("one thread only" in output) != is_safe


def test_shapes_and_memory():
    wrap_and_run(program(LOOP), *window("record_shapes=true", "profile_memory=true"))
    events = read_trace(traces()[0])
    assert any("Input Dims" in event.get("args", {}) for event in events)
    assert any(event["name"] == "[memory]" for event in events)


def test_no_stacks_are_taken_while_another_thread_stays_in_a_module():
    more = """
class Waiting(torch.nn.Module):
    def forward(self, inside): inside.set(), threading.Event().wait()
"""
    main = f"""
        inside = threading.Event()
        threading.Thread(target=Waiting(), args=[inside], daemon=True).start(), inside.wait()
        {LOOP}
    """
    output = wrap_and_run(program(main, more), *window())
    assert "there are no Python frames" in output and not has_frames(traces()[0])


def test_trace_check_names_an_export_that_was_killed():
    kill = "lambda self, path: (open(path, 'w'), os.kill(os.getpid(), 9))"
    run_to_its_end(f"torch.profiler.profile.export_chrome_trace = {kill}\n{LOOP}", *window())
    (left,) = os.listdir("traces")
    assert f"{left}: error: this is an export that" in run("trace", "check", "traces", code=1).err
