"""Watches a running server, and reads the findings."""

from support import report


def watch(control, *options):
    traces = report("watch", f"--control={control}", *options)["traces"]
    return report("trace", "report", *(trace["path"] for trace in traces))


def causes(result):
    """The kind of each finding, and the function that it points to."""
    return [(it["kind"], (it["code"] or "").rpartition(": ")[2]) for it in result["findings"]]


def assert_first_finding(control, kind, function=""):
    """A watch with no flags must give it. To save time, a short one that gives it will do."""
    result = watch(control, "--seconds=3")
    if causes(result)[:1] != [(kind, function)]:
        result = watch(control)
    assert causes(result)[:1] == [(kind, function)], [it["message"] for it in result["findings"]]
    return result
