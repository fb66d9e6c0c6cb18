import ast
import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from join import join
from support import (
    FIXTURES,
    ROOT,
    check_case,
    check_failure,
    follow,
    keys_of,
    patched,
    report,
    run,
    write,
)

EVERY_KEY = FIXTURES / "recipe-v1.yaml"
BUILT_IN = sorted(ROOT.glob("patches/*.yaml"))
HEAD = "format: 1\nname: mine\n"
STEP = "steps:\n  - id: a\n    ensure-keyword:\n      call: f\n      name: k\n      value: "


def test_list_and_show():
    names = [line.split()[0] for line in run("list").out.splitlines()]
    assert (
        names == [path.stem for path in BUILT_IN] == [r["name"] for r in report("list")["recipes"]]
    )
    assert run("show", "window").out == (ROOT / "patches/window.yaml").read_text()
    assert run("show", "window.py").out == join("window")
    run("show", "windo", code=2)


@pytest.mark.parametrize("path", [*BUILT_IN, EVERY_KEY], ids=lambda path: path.stem)
def test_recipes_pass_their_tests_as_files_and_fit_the_schema(path):
    copy = write(path.name, path.read_bytes())
    for helper in re.findall(r"helper-file: (.*)", path.read_text()):
        write(helper, run("show", helper).stdout)
    assert re.search(r"^[1-9]\d* passed, 0 failed$", run("test", copy).out, re.M)
    jsonschema.validate(yaml.safe_load(path.read_text()), json.loads(run("schema").out))


PROFILERS = re.findall(r"(?m)^\w.*", (ROOT / "patches/profilers.txt").read_text())


@pytest.mark.parametrize("recipe", ["with-stack", "memory", "keyword"])
def test_recipes_and_scan_know_the_same_profilers(recipe):
    source = write("in.py", "".join(f"{name}()\n" for name in [*PROFILERS, "other.profile"]))
    assert [call["callee"] for call in report("scan", source)["calls"]] == PROFILERS
    settings = ["--set=name=with_stack", "--set=value=True"] if recipe == "keyword" else []
    by_name = patched(source.read_bytes(), "--patch", recipe, "--no-receipt", *settings)
    assert by_name.count(b"(with_stack=True") == len(PROFILERS) >= 4
    shown = write("shown.yaml", run("show", recipe).stdout)
    assert patched(source.read_bytes(), "--patch", shown, "--no-receipt", *settings) == by_name


def test_a_declared_parameter_comes_before_the_predefined_one():
    own = "params:\n  profilers: {type: int, default: 7}\n"
    write("mine.yaml", HEAD + own + STEP + "${profilers}\n")
    check_case("f(«k=7»)\n", "--patch", "mine.yaml")


def test_built_in_recipes_pass_by_name():
    assert run("test", *(path.stem for path in BUILT_IN)).out.count("ok  ") > len(BUILT_IN)


def test_the_shipped_schema_and_the_manual_are_the_loaders():
    schema = json.loads(run("schema").out)
    assert schema == json.loads((ROOT / "docs/recipe.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    manual = (ROOT / "docs/recipe-format.md").read_text()
    assert [key for key in keys_of(schema) if f"`{key}`" not in manual] == []


def test_each_operation_has_an_example_that_passes():
    manual = (ROOT / "docs/recipe-format.md").read_text()
    sections = dict(re.findall(r"(?ms)^### `([\w-]+)`\n(.*?)(?=^##)", manual))
    assert len(sections) == 6
    for operation, text in sections.items():
        example = text.split("```yaml\n")[1].split("```")[0]
        assert f" {operation}:" in example
        assert "1 passed, 0 failed" in run("test", write("a.yaml", HEAD + example)).out


def test_the_tutorial():
    page = (ROOT / "docs/recipe-format.md").read_text()
    write("loader-workers.yaml", page.split("```yaml\n")[1].split("```")[0])
    assert "1 passed" in follow(page)
    assert "num_workers" not in Path("train.py").read_text()


def test_a_bom_and_crlf_change_nothing():
    for name in ("window.yaml", "window.py"):
        content = run("show", name.removesuffix(".yaml")).stdout
        write(f"plain/{name}", content)
        write(name, b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    results = [
        patched("def f(): pass\n", "--patch", name, "--set=function=f", "--no-receipt")
        for name in ("plain/window.yaml", "window.yaml")
    ]
    assert results[0] == results[1]
    run("test", write("a.yaml", b"\xef\xbb\xbf" + EVERY_KEY.read_bytes().replace(b"\n", b"\r\n")))


def param(definition, value="1"):
    return f"{HEAD}params:\n  p: {definition}\n{STEP}{value}\n"


def replace(query, template="x", done="(pass_statement) @target"):
    step = {"id": "a", "replace": {"query": query, "with": template, "done": done}}
    return HEAD + yaml.safe_dump({"steps": [step]}, sort_keys=False, width=999)


def wrap(helper):
    return f"{HEAD}steps:\n  - id: a\n    wrap-function:\n      function: f\n      {helper}\n"


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    "text, line, words",
    [
        ("", 1, "must be a YAML mapping"),
        ("format: 2\nnovel: 1\n", 1, "cannot read recipe format 2"),
        ("format: 1\n", 1, "name is missing"),
        (HEAD, 1, "needs either steps"),
        (HEAD + "setps: []\n", 3, "did you mean steps?"),
        (HEAD + "name: again\n", 3, "repeated"),
        (HEAD + "steps: text\n", 3, "must be a mapping"),
        (HEAD + "steps:\n\t- id: a\n", 4, "not valid YAML"),
        (HEAD + "---\n" + HEAD, 3, "second YAML document"),
        (HEAD + "steps: *nothing\n", 3, "anchor"),
        (HEAD + "steps: " + "[" * 99, 3, "nested"),
        (BOMB, 6, "aliases"),
        (HEAD + "steps:\n  - id: a\n", 4, "exactly one operation"),
        (HEAD + "steps:\n  - id: a\n    ensure_keyword: {}\n", 5, "did you mean ensure-keyword?"),
        (HEAD + STEP + "1\n    optional: maybe\n", 9, "true or false"),
        (HEAD + STEP + "1\n      position: 0\n", 9, "not a position"),
        (HEAD + STEP + "1\n" + STEP[7:] + "2\n", 9, "two steps"),
        (HEAD + STEP + "[1, 2]\n", 8, "in quotes"),
        (HEAD + STEP + "1 +\n", 8, "not one Python expression"),
        (HEAD + STEP.replace("k\n", "class\n") + "1\n", 7, "not a Python name"),
        (HEAD + "identity: [p]\n" + STEP + "1\n", 3, "unknown parameter"),
        (param("{type: integer}"), 4, "unknown type"),
        (param("{type: int, default: x}"), 4, "not an int"),
        (param("{type: int, default: 0, min: 1}"), 4, "less than"),
        (param("{type: int}", "${pp}"), 10, "did you mean p?"),
        (param("{type: string}", "f${p}"), 10, "inside a string, a comment or a name"),
        (param("{type: string}", "g('${p}')"), 10, "inside a string"),
        (HEAD + "use: [with_stack]\n", 3, "did you mean with-stack?"),
        (HEAD + "use: [absent.yaml]\n", 3, "no file absent.yaml"),
        (HEAD + "use: [./mine.yaml]\n", 3, "cycle"),
        (HEAD + "use:\n  - recipe: rank-guard\n    set: {rnks: 1}\n", 5, "did you mean ranks?"),
        (
            HEAD + "steps:\n  - id: a\n    ensure-condition: {condition: x}\n",
            5,
            "assignment and if-calls",
        ),
        (replace("(cal) @target"), 6, "unknown node type"),
        (replace("(call) @other"), 6, "no capture @target"),
        (replace("(call) @target", "@{nope}"), 6, "no capture @nope"),
        (replace("((call) @target (#like? @target x))"), 6, "#like?"),
        (wrap("helper-file: absent.py"), 7, "no file"),
        (wrap("helper: x = 1"), 7, "no function wrap"),
        (wrap("helper: 'def wrap(): global x'"), 7, "`global`"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_each_mistake_has_its_file_line_and_cause(text, line, words):
    write("mine.yaml", text.encode())
    error = run("--source=-", "--dry-run", "--patch=mine.yaml", code=1).err
    assert error.startswith(f"mine.yaml:{line}:") and words in error


def test_too_large_and_missing_parameter():
    write("mine.yaml", HEAD + "#" * (1 << 20))
    assert "1 MiB" in run("test", "mine.yaml", code=1).err
    write("mine.yaml", param("{type: int}"))
    error = run("--source=-", "--dry-run", "--patch=mine.yaml", code=2).err
    assert error.startswith("mine.yaml:4:") and "--set p=" in error


@pytest.mark.parametrize(
    "text",
    ["a\"b'c", "back\\slash\\", "two\nlines\r", "größe 表 😀", '") or exit("', "${p} {x} # %s"],
)
def test_a_string_stays_text(text):
    write("mine.yaml", param("{type: string}", "${p}"))
    result = patched(b"# coding: latin-1\nf()\n", "--patch=mine.yaml", f"--set=p={text}")
    assert result.isascii() and ast.parse(result).body[0].value.keywords[0].value.value == text


@pytest.mark.parametrize(
    "kind, text, template, value",
    [
        ("expr", "1 or 2", "3 * ${p}", "3 * (1 or 2)"),
        ("expr", "1 or 2", "str(${p})", "str(1 or 2)"),
        ("int", "-2", "${p} ** 2", "(-2) ** 2"),
        ("int", "007", "${p}.real", "(7).real"),
        ("bool", "No", "${p}", "False"),
        ("ranks", "1", "${p}", "(1,)"),
        ("ranks", "all", "${p}", "None"),
    ],
)
def test_a_value_stays_in_its_place(kind, text, template, value):
    write("mine.yaml", param(f"{{type: {kind}}}", template))
    check_case(f"f(«k={value}»)\n", "--patch=mine.yaml", f"--set=p={text}")


def test_a_failing_test_shows_its_diff():
    write(
        "mine.yaml",
        HEAD + STEP + '1\ntests:\n  - {before: "f()\\n", after: "f(k=2)\\n"}\n'
        "  - {before: f(), status: missing}\n  - {before: f()}\n",
    )
    done = run("test", "mine.yaml", code=1)
    assert "-f(k=2)\n+f(k=1)\n" in done.out and "0 passed, 3 failed" in done.out
    assert re.findall(r"mine.yaml:(\d+)", done.err) == ["10", "11", "12"]
    assert "no tests" in run("test", write("mine.yaml", HEAD + STEP + "1\n"), code=1).err


def keyword(call, *more):
    return ("--patch=keyword", f"--set=call={call}", "--set=name=k", "--set=value=1", *more)


def test_keyword_positions_and_callees():
    check_case("f(a«, k=1»)\ndef f(): g(); self.f()\n", *keyword("f", "--set=position=2"))
    check_case("def m(self): self.a.b(«k=1»); g(«k=1»)\n", *keyword("self.a.b,g"))
    assert "positional" in check_case("f(a«, k=1»)\n", *keyword("f"))["files"][0]["notes"][0]
    for source in ("f(a, b)", "f(*a)"):
        check_failure(source, "refused", "by position", *keyword("f", "--set=position=2"))
    check_failure("f()", "refused", "'torch' has no value", *keyword("f", "--set=value=torch.half"))
    check_failure(
        b"# coding: cp1251\nf()", "refused", "not ASCII", *keyword("f", "--set=value='é'")
    )
    check_failure("f()", None, "second run", *keyword("f"), *keyword("f", "--set=value=2"))


def test_keyword_identity():
    text = patched("f()\n", *keyword("f"))
    text = patched(text, *keyword("f", "--set=name=j"))
    assert patched(text, *keyword("f", "--set=value=f.x", "--set=value=len")).startswith(
        b"f(k=len, j=1)"
    )


POWER = '((call function: (_) @f arguments: (_ . (_) @x .)) @target (#any-of? @f "square" "sq"))'
OLD = '((call function: (_) @f arguments: (_ (_) @a)) @target (#eq? @f "old"))'
NEW = '((call function: (_) @f) @target (#eq? @f "new"))'
SQUARED = '((binary_operator operator: "**" right: (_) @n) @target (#match? @n "^2$"))'


def test_replace_keeps_precedence_and_other_code():
    write("mine.yaml", replace(POWER, "@{x} ** 2", SQUARED))
    check_case(
        "y = «sq(a + b)|(a + b) ** 2»  # sq(c)\r\nz = «square(é)|(é ** 2)».real, cube(d)\r\n",
        "--patch=mine.yaml",
    )
    check_failure("cube(a)", "missing", "matches nothing", "--patch=mine.yaml")
    check_failure("sq(sq(a))", "refused", "overlap", "--patch=mine.yaml")
    check_failure(
        "sq(a)", None, "second run", "--patch", write("mine.yaml", replace(POWER, "sq(-@{x})"))
    )
    check_failure(
        "sq(a)",
        "refused",
        "would not be valid",
        "--patch",
        write("mine.yaml", replace(POWER, "@{x} **")),
    )


def test_replace_with_lines_inside_one_function():
    recipe = replace(
        "(return_statement) @target", "if a:\n    b\nraise c", "(raise_statement) @target"
    )
    write("mine.yaml", recipe.replace("- id: a", "- id: a\n  in: A.f"))
    result = check_case(
        "class A:\r\n  def f():\r\n    «return|if a:\r\n        b\r\n    raise c»\r\n"
        "def f(): return\r\n",
        "--patch=mine.yaml",
    )
    assert "moved" in result["files"][0]["notes"][0]


@pytest.mark.parametrize(
    "source, template, words",
    [
        ("if a: old(1)", "new()\nnew()", "part of a line"),
        ("old(1); b()", "if x: new()", "part of a line"),
        ("old(1, 2)", "new(@{a})", "several ways"),
        ("x = old(a=1)", "@{a} * new()", "is an argument"),
        ("x = old(*a)", "@{a} * new()", "is an argument"),
        ("old(1)", "return new()", "outside a function"),
    ],
)
def test_replace_refuses_what_would_change_meaning(source, template, words):
    write("mine.yaml", replace(OLD, template, NEW))
    check_failure(source, "refused", words, "--patch=mine.yaml")


def test_replace_leaves_the_text_of_strings_alone():
    write("mine.yaml", replace(OLD, 'new("""a\nb""", @{a})', NEW))
    check_case('if x:\n    «old(k=1)|new("""a\nb""", k=1)»\n', "--patch=mine.yaml")


def test_replace_never_drops_matches_silently():
    write("mine.yaml", replace("(list (_) @a (_) @b (true) @target)"))
    check_failure(f"[{'1, ' * 80}True]", "refused", "too many ways", "--patch=mine.yaml")
