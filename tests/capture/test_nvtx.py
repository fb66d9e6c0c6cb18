"""The nvtx recipe under real PyTorch."""

from engine import LOOP, calls, program, traces, window
from support import needs_torch, read_trace, wrap_and_run

pytestmark = needs_torch


def test_nvtx_labels_are_in_a_torch_trace():
    label = "it\"s \\ é {{{_call}}} {n:02} {fail!r} {n=} {'a:}'}"
    output = wrap_and_run(
        program("Engine().step(7), Engine().step(n=8, fail=0), Engine.step.stop_profiler()"),
        "--patch=nvtx",
        "--set=function=Engine.step",
        f"--set=label={label}",
        "--patch=nvtx",
        "--set=function=work",
        "--set=label={n.absent}",
        *window("steps=0"),
    )
    names = [
        event["name"]
        for event in read_trace(traces()[0])
        if event.get("cat") == "user_annotation"
    ]
    assert "it's / %C3%A9 {0} 07 False n=7 a:}" in names
    assert "it's / %C3%A9 {1} 08 0 n=8 a:}" in names
    assert names.count("work") == 2 and output.count("the range on work failed") == 1


def test_wrappers_keep_a_decorated_function_usable():
    more = """
class Layer(torch.nn.Module):
    __width = 3
    def forward(self, x): return x + 1
@functools.lru_cache
def cached(n): return n
"""
    output = wrap_and_run(
        "import functools"
        + program(
            """
        cached(1), cached.cache_clear()
        assert torch.compile(Layer(), backend="eager", fullgraph=True)(torch.ones(1)) == 2
        with torch.profiler.profile() as profiler: Layer()(torch.ones(1))
        print([event.name for event in profiler.events()])
    """,
            more,
        ),
        "--patch=nvtx",
        "--set=function=Layer.forward",
        "--set=label={7:0{self.__width}}",
        "--patch=nvtx",
        "--set=function=cached",
        *window("start=9", function="cached"),
    )
    assert "'007'" in output


def test_each_file_that_dynamo_traces_can_be_opened():
    """vLLM reads them all as it starts, for the key of its compile cache."""
    source = """
        import torch
        from torch._dynamo.symbolic_convert import InliningInstructionTranslator as Inliner
        def inner(x): return x + 1
        def forward(x): return inner(x) * 2
        if __name__ == "__main__":
            codes, real_init = [forward.__code__], Inliner.__init__
            def init(self, *arguments, **keywords):
                real_init(self, *arguments, **keywords)
                codes.append(self.f_code)
            Inliner.__init__ = init
            assert torch.compile(forward, backend="eager", fullgraph=True)(torch.ones(1)) == 4
            for code in codes: open(code.co_filename).read()
            print("inner was traced", [code.co_name for code in codes].count("inner"), "times")
    """
    steps = ["--patch=nvtx", "--set=function=inner", *window("start=9", function="forward")]
    assert "inner was traced 2 times" in wrap_and_run(source, *steps)


def test_no_range_lasts_from_one_of_the_programs_own_profiles_into_the_next():
    """It would write its end into the freed events of the first."""
    source = """
        import asyncio, torch
        async def request(): await asyncio.sleep(0)
        if __name__ == "__main__":
            requests = []
            for _ in range(20):
                with torch.profiler.profile() as profiler:
                    for it in requests: it.close()
                    requests = [request() for _ in range(200)]
                    for it in requests: it.send(None)
                    for _ in range(100): torch.ones(2)
                    requests.pop().close()  # PyTorch 2.7 lists only the ranges that have ended.
                assert "request" in [event.name for event in profiler.events()]
            print("it lives")
    """
    output = wrap_and_run(source, "--patch=nvtx", "--set=function=request")
    assert "it lives" in output and "Traceback" not in output


def test_a_range_added_after_a_window_is_in_its_first_call():
    wrap_and_run(
        program(LOOP),
        *window("start=1", "steps=2"),
        "--patch=nvtx",
        "--set=function=Engine.step",
        "--set=label=call 10{_call}",
    )
    assert list(map(calls, traces())) == [[1, 2, 101, 102]]
