"""Installs as real images and installers lay them out."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support import PROGRAM, RECEIPT, report, run, write

SITE = "lib/python3.12/site-packages"
CALL = "from torch.profiler import profile\nprofile()\n"
PATCH = ("--package=p", "--file=sub/a.py", "--patch=with-stack")


def install(prefix):
    write(f"{prefix}/{SITE}/p/__init__.py", "")
    return write(f"{prefix}/{SITE}/p/sub/a.py", CALL)


def make_image():
    write("img/etc/os-release", "")
    write("img/usr/bin/sh", "")


@pytest.mark.parametrize(
    "prefix",
    ["opt/dynamo/venv", "usr/local/python3.11.13", "srv/x", "home/me/.local/share/mamba/envs/e"],
)
def test_a_prefix_is_found_by_its_shape_and_mounted_where_it_is(prefix):
    make_image()
    install(f"img/{prefix}")
    install("img/root/.cache/uv/archive-v0/x")
    install("img/opt/conda/pkgs/p-1")
    write("img/opt/conda/pkgs/p-1/info/index.json", "{}")
    Path("img/opt/loop").symlink_to("/")
    for root in ("img", f"img/{prefix}", f"img/{prefix}/{SITE}"):
        done = run(*PATCH, "--root", root, "--output=o", "--format=mounts")
        assert done.out.endswith(f"/o/p/sub/a.py:/{prefix}/{SITE}/p/sub/a.py:ro\n")


def test_a_lone_environment_is_mounted_only_if_this_machine_imports_from_it():
    file = install("v")
    arguments = (*PATCH, "--root=v", "--output=o", "--format=mounts")
    assert "not a whole image" in run(*arguments, code=2).err and not Path("o").exists()
    assert run(*arguments, env={"VIRTUAL_ENV": "v"}).out.endswith(f":{file.resolve()}:ro\n")


def install_program(prefix, marker=None):
    """Puts the program where pip puts a wheel's script."""
    Path(prefix, "bin").mkdir(parents=True, exist_ok=True)
    if marker:
        write(f"{prefix}/{marker}", "")
    return Path(shutil.copy(PROGRAM, f"{prefix}/bin/patch-executor")).resolve()


def found_by(program, **env):
    (file,) = report(*PATCH, "--dry-run", program=program, env=env)["files"]
    return Path(file["source"])


@pytest.mark.parametrize("marker", ["pyvenv.cfg", "conda-meta/history", None])
def test_the_prefix_that_holds_the_program_is_searched(marker):
    file, program = install("v").resolve(), install_program("v", marker)
    Path("link").symlink_to(program)
    assert found_by(program) == found_by("./link") == found_by(program, VIRTUAL_ENV="v") == file
    mounts = run(*PATCH, "--output=o", "--format=mounts", program=program).out
    assert mounts.endswith(f":{file}:ro\n")


def test_a_program_outside_a_bin_folder_has_no_prefix():
    install("v")
    program = install_program("v")
    program.parent.rename("v/build")
    error = run(*PATCH, "--check", program="v/build/patch-executor", code=1).err
    assert "looked in" in error and f"v/{SITE}" not in error


def test_the_programs_virtual_environment_hides_the_users_and_the_systems_copies():
    file, program = install("v").resolve(), install_program("v", "pyvenv.cfg")
    install(".local")
    install("system")
    write("system/bin/python3", "")
    assert found_by(program, PATH="system/bin") == file


@pytest.mark.parametrize(
    "env, marker",
    [
        ({"VIRTUAL_ENV": "other"}, "pyvenv.cfg"),
        ({"CONDA_PREFIX": "other"}, "conda-meta/history"),
        ({"PYTHONPATH": f"other/{SITE}"}, "pyvenv.cfg"),
        ({"PATH": "other/bin"}, "pyvenv.cfg"),
        ({"PATH": "other/bin"}, "conda-meta/history"),
    ],
)
def test_the_programs_environment_does_not_win_over_one_that_the_user_chose(env, marker):
    program, other = install_program("v", "pyvenv.cfg"), install("other").resolve()
    write("other/bin/python3", "")
    write(f"other/{marker}", "")
    assert found_by(program, **env) == other
    install("v")
    assert "installed 2 times" in run(*PATCH, "--check", program=program, env=env, code=1).err
    (file,) = report(*PATCH, "--root=other", "--dry-run", program=program)["files"]
    assert file["source"] == str(other)


def test_an_environment_that_has_only_the_program_hides_nothing():
    write(f"tool/{SITE}/patch_executor-1.dist-info/METADATA", "")
    assert install(".local").resolve() == found_by(install_program("tool", "pyvenv.cfg"))


@pytest.mark.parametrize("own, marker", [(".local", None), ("conda", "conda-meta/history")])
def test_a_prefix_that_is_no_virtual_environment_hides_nothing(own, marker):
    install(".local")
    install("conda")
    write("conda/bin/python3", "")
    done = run(
        *PATCH, "--check", program=install_program(own, marker), env={"PATH": "conda/bin"}, code=1
    )
    assert "installed 2 times" in done.err


def link_into_cache(prefix, cache, seen_as):
    file = install(prefix)
    file.unlink()
    file.symlink_to(seen_as)
    return file, write(cache, CALL)


@pytest.mark.parametrize("root", [None, "v", "img", "img/opt/v"])
def test_a_link_into_a_cache_is_replaced(tmp_path, root):
    if root in (None, "v"):
        file, cached = link_into_cache("v", "cache/a.py", tmp_path / "cache/a.py")
    else:
        make_image()
        file, cached = link_into_cache("img/opt/v", "img/cache/a.py", "/cache/a.py")
    where = ["--root", root] if root else []
    env = {"VIRTUAL_ENV": "v"}
    cached.rename("away")
    error = run(*PATCH, *where, "--in-place", env=env, code=1).err
    assert f"link to {tmp_path / cached}, which cannot be read" in error
    Path("away").rename(cached)
    assert "was a link" in run(*PATCH, *where, "--in-place", env=env).err
    assert not file.is_symlink() and RECEIPT in file.read_bytes() and cached.read_text() == CALL
    run("revert", "--package=p", *where, "--in-place", env=env)
    assert file.read_text() == CALL


@pytest.mark.parametrize(
    "name, content",
    [
        ("__editable__.p-1.0.pth", "/gone\n"),
        ("_p.pth", "/gone"),
        ("p.egg-link", "/gone\n."),
        ("__editable___p_1_finder.py", "MAPPING = {'p': '/gone/p'}\n"),
    ],
)
def test_an_editable_install_whose_source_is_gone(name, content):
    write(f"v/{SITE}/__editable__.other-1.pth", "/elsewhere\n")
    assert "not installed" in run(*PATCH, "--root=v", "--check", code=1).err
    write(f"v/{SITE}/{name}", content)
    error = run(*PATCH, "--root=v", "--check", code=1).err
    assert name in error and "points to /gone/p," in error


@pytest.mark.parametrize("space", " \t")
def test_a_path_file_that_runs_code_is_named(space, tmp_path):
    install("base")
    code = f"import{space}site; site.addsitedir('{tmp_path}/base/{SITE}')"
    write(f"v/{SITE}/a.pth", "import _virtualenv\n")
    write(f"v/{SITE}/base.pth", f"# Shared packages.\n{code}\n")
    error = run(*PATCH, "--root=v", "--check", code=1).err
    assert "/a.pth:1, " in error and "/base.pth:2\n" in error
    assert "--root" in error and "not installed" not in error
    run(*PATCH, f"--root=base/{SITE}", "--in-place")


@pytest.mark.parametrize(
    "kind, words",
    [
        ("zip", "zipfile -e"),
        ("tar", "a tar archive"),
        ("gztar", "gzip"),
        ("xztar", "xz"),
        ("oci-layout", "umoci unpack"),
        ("manifest.json repositories", "docker export"),
    ],
)
def test_what_is_packed_is_named(kind, words):
    if kind.endswith(("zip", "tar")):
        install("v")
        Path(shutil.make_archive("made", kind, "v")).rename("packed")
    else:
        for name in kind.split():
            write(f"packed/{name}", "{}")
    assert words in run("scan", "packed", code=1).err
    assert words in run(*PATCH, "--root=packed", "--check", code=1).err


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("cwd", [".", "/", f"v/{SITE}/p"])
def test_the_diff_of_a_package_applies_where_the_summary_says(tmp_path, cwd, linked):
    file = link_into_cache("v", "a.py", tmp_path / "a.py")[0] if linked else install("v")
    arguments = (*PATCH, "--root", tmp_path / "v", "--dry-run")
    done = run(*arguments, cwd=cwd)
    folder, command = done.err.split("the diff applies in ")[1].split("`\n")[0].split(", with `")
    assert report(*arguments)["package"]["diff_folder"] == folder
    subprocess.run(command.split(), input=done.stdout, cwd=folder, check=True)
    assert RECEIPT in file.read_bytes() and not file.is_symlink()


def test_a_named_file_that_matches_nothing_gets_a_note():
    install("v")
    write(f"v/{SITE}/p/b.py", "x = 1\n")
    (note,) = report(*PATCH, "--file=b.py", "--root=v", "--in-place")["notes"]
    assert "p/b.py has no place" in note
    files = ("--file=b.py", "--file=sub/a.py")
    (note,) = report("revert", "--package=p", *files, "--root=v", "--in-place")["notes"]
    assert "p/b.py has no receipt" in note
