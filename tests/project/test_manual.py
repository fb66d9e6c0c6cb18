"""--help, the man pages, the completions and the docs tell one story."""

import json
import os
import pty
import re
import select
import subprocess
import sys
from pathlib import Path

import pytest
from support import OPTIMISED, ROOT, keys_of, run, write

COMMANDS = [
    "apply",
    "revert",
    "status",
    "watch",
    "capture",
    "scan",
    "list",
    "show",
    "test",
    "schema",
    "trace report",
    "trace diff",
    "trace repair",
    "trace check",
    "trace layers",
]
COMPLETIONS = ROOT / "src/cli/completions"
MAN_PAGE = "docs/man/patch-executor.1"


def options_of(command):
    text = run(*command.split(), "--help").out.split("Options:\n")[1].split("\n\n")[0]
    return set(re.findall(r"(?m)^  (?:-\w, )?(--\S+)", text))


def man_sections():
    page = (ROOT / MAN_PAGE).read_text().replace("\\-", "-")
    return {part.split("\n")[0]: part for part in re.split(r"\n\.S[SH] ", page)}


def test_every_command_is_listed():
    listed = run("--help").out.split("of its own:\n")[1].split("\n\n")[0].splitlines()
    assert [row.strip().split("  ")[0] for row in listed] == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_examples_are_valid_usage(command):
    examples = re.findall(r"(?m)^  patch-executor ([^>\n]*)", run(*command.split(), "--help").out)
    assert examples
    for example in examples:
        words = example.replace("NAME", "lmdeploy").split()
        run(*words, code=None, env={"PATCH_EXECUTOR_CONTROL": "control"})


@pytest.mark.parametrize("command", COMMANDS)
def test_the_man_page_and_the_docs_have_each_option(command):
    sections = man_sections()
    text = sections[command] + sections["OPTIONS"] + sections["revert"] * (command == "apply")
    assert set(re.findall(r"\.TP\n.*\\fB(--[\w-]+)", text)) == options_of(command)
    pages = [ROOT / "docs/command-line.md", ROOT / "docs/capture.md", *ROOT.glob("docs/trace*.md")]
    docs = "".join(page.read_text() for page in [*pages, ROOT / "docs/watch.md"])
    assert options_of(command) <= set(re.findall(r"--[\w-]+", docs))


def test_the_recipe_man_page_has_each_key_and_a_working_example():
    page = (ROOT / "docs/man/patch-executor-recipe.5").read_text()
    bold = (
        re.findall(r"\\fB(.*?)\\fR", page) + " ".join(re.findall(r"(?m)^\.BR? (.*)", page)).split()
    )
    assert set(keys_of(json.loads(run("schema").out))) <= set(bold)
    run("test", write("a.yaml", page.split(".nf\n")[1].split(".fi")[0]))


def test_man_pages_format_without_warnings():
    for page in ROOT.glob("docs/man/*"):
        assert (
            subprocess.run(
                ["groff", "-man", "-ww", "-z", "-Tascii", page], capture_output=True, check=True
            ).stderr
            == b""
        )


def test_the_completions_and_the_man_pages_options_are_those_of_the_help():
    os.makedirs("src/cli/completions")
    write(MAN_PAGE, (ROOT / MAN_PAGE).read_text().replace("Print the version", "Stale"))
    subprocess.run([sys.executable, ROOT / "src/cli/generate.py", OPTIMISED, "."], check=True)
    made = [path for path in Path().rglob("*") if path.is_file()]
    assert len(made) == 4
    for path in made:
        assert path.read_text() == (ROOT / path).read_text(), "run ./dev format"


def test_the_man_page_and_the_docs_have_each_parameter_of_live():
    params = run("show", "live").out.split("\nparams:\n")[1].split("\nsteps:")[0]
    names = set(re.findall(r"(?m)^  (\w+):", params))
    assert set(re.findall(r"(?m)^\.B (\w+)", man_sections()["THE LIVE RECIPE"])) == names
    table = (ROOT / "docs/capture.md").read_text().split("| Parameter |")[1].split("\n\n")[0]
    assert names <= set(re.findall(r"`(\w+)`", table))


def bash(line):
    script = (
        f'. {COMPLETIONS}/patch-executor.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
        '_patch_executor; echo "${COMPREPLY[@]}"'
    )
    return subprocess.check_output(["bash", "-c", script, "bash", *line.split()], text=True)


def fish(line):
    script = f"source {COMPLETIONS}/patch-executor.fish; complete -C '{line}'"
    return subprocess.check_output(["fish", "--no-config", "-c", script], text=True)


def zsh(line):
    write(
        ".zshrc",
        f"fpath=({COMPLETIONS} $fpath); autoload compinit; compinit -uD\n"
        'patch-executor() { echo "$@" >completed; exit }; PS1=ready\n',
    )
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(
        ["zsh", "-di"], stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    )
    seen = b""
    while b"ready" not in seen and select.select([ours], [], [], 30)[0]:
        seen += os.read(ours, 4096)
    os.write(ours, f"{line}\t\n".encode())
    shell.wait(timeout=30)
    return Path("completed").read_text()


@pytest.mark.parametrize("shell", [bash, fish, zsh])
@pytest.mark.parametrize(
    "typed, completed",
    [
        ("rev", "revert"),
        ("--in-p", "--in-place"),
        ("--patch rank-", "rank-guard"),
        ("trace lay", "layers"),
        ("trace layers --warm", "--warmup-times"),
        ("scan --format j", "json"),
    ],
)
def test_completions_work(shell, typed, completed):
    assert completed in shell(f"patch-executor {typed}")


def test_links_lead_somewhere_and_the_readme_lists_each_page():
    pages = sorted(ROOT.glob("docs/*.md"))
    for page in [ROOT / "README.md", *pages]:
        for file, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / file).read_text("latin-1"))
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert not anchor or anchor in anchors, page
    assert all(f"(docs/{page.name})" in (ROOT / "README.md").read_text() for page in pages)


def test_the_manual_has_commands_only_where_a_test_runs_them():
    pages = {page.name: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
    commands = re.compile(r"(?m)^```(sh|bash|console|dockerfile)")
    assert {name for name, text in pages.items() if commands.search(text)} == {
        "README.md",  # Below, in test_images.py and in test_transformers_serve.py.
        "guide.md",
        "images.md",  # In test_images.py.
        "recipe-format.md",
    }


def test_the_readmes_first_command_is_real():
    readme = (ROOT / "README.md").read_text()
    os.symlink(ROOT / "samples", "samples")
    run(*re.search(r"(?m)^\./dev run (.*)", readme)[1].split())
    assert "with_stack=True" in Path("out/py_executor.py").read_text()


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_lists_exit_3_where_an_option_leads_to_it(command):
    options, statuses = run(*command.split(), "--help").out.split("Exit status:")
    assert ("; 3 " in statuses) == bool(re.search(r"(?i)exit (with )?3", options))


def test_the_man_page_has_each_short_option():
    page = (ROOT / MAN_PAGE).read_text()
    helps = "".join(run(*command.split(), "--help").out for command in COMMANDS)
    assert set(re.findall(r"\\fB\\(-\w)\\fR", page)) == set(re.findall(r"(?m)^  (-\w), ", helps))


def test_the_synopsis_has_each_command():
    synopsis = (ROOT / "docs/command-line.md").read_text().split("```")[1]
    assert set(" ".join(COMMANDS).split()) <= set(re.findall(r"\w+", synopsis))


def variables_in(*patterns):
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    return set(re.findall(r"PATCH_EXECUTOR_[A-Z_]+", "".join(path.read_text() for path in paths)))


def test_the_man_page_and_the_docs_have_each_environment_variable():
    read = variables_in("src/**/*.[ch]", "runtime/**/*.py")
    assert "PATCH_EXECUTOR_CONTROL" in read
    assert variables_in(MAN_PAGE) == variables_in("docs/*.md") == read


def test_the_architecture_has_each_folder_and_names_only_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    sources = ROOT / "src"
    folders = {path.parent.relative_to(sources).as_posix() for path in sources.rglob("*.c")}
    assert folders <= set(re.findall(r"`([\w/]+)`", page))
    files = [str(path) for top in ("src", "runtime", "tests") for path in (ROOT / top).rglob("*")]
    for name in re.findall(r"`([a-z_/]+\.(?:c|h|py))`", page):
        assert any(file.endswith(f"/{name}") for file in files), name
