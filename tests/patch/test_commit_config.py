"""--commit reads the configuration as git does. Git judges configurations made from seeds."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from support import SAMPLE, git, patched, run, write

SEEDS = int(os.environ.get("GIT_SEEDS", 40))
SOURCE = SAMPLE.read_bytes().replace(b"\n", b"\r\n")
FIRST = ("-c", "user.name=First", "-c", "user.email=first@example.com")
DATES = {"GIT_AUTHOR_DATE": "@1800000000 +0000", "GIT_COMMITTER_DATE": "@1800000000 +0000"}
CONDITIONS = """
    gitdir:~/ gitdir:~/Repo/ gitdir:~/repo/ gitdir/i:~/repo/ gitdir:./ gitdir:./Repo/ gitdir:Repo
    gitdir:Repo/.git gitdir:R*/ gitdir:**/worktrees/* gitdir:/*/.git gitdir:{home}/link/
    onbranch:topic/ onbranch:topic/one onbranch:* onbranch:**/o?e onbranch:main novel:x
    hasconfig:remote.*.url:https://example.com/** hasconfig:remote.*.url:https://example.com/*
    hasconfig:remote.*.url:**/work/*.git hasconfig:remote.*.url:git@*:*/**
""".split()


class Generator:
    """Scatters settings over all the places that git reads."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.serial = 0

    def chance(self, probability):
        return self.random.random() < probability

    def unique(self):
        self.serial += 1
        return f"n{self.serial}"

    def setting(self):
        choose = self.random.choice
        role = choose(["user"] * 6 + ["author", "Committer"])
        return choose(
            [
                (f"{role}.name", f"O'{self.unique()} é! x"),
                (f"{role}.eMail", f"{self.unique()}@example.com"),
                ("commit.gpgSign", choose(["true", "2", "false", "off", "0", ""])),
                ("core.autocrlf", choose(["true", "input", "false"])),
            ]
            * 5
            + [("i18n.commitEncoding", "utf8"), ("user.useConfigOnly", "true")]
        )

    def settings(self, folder, depth=0):
        """Keys and values for a file in `folder`, or with None for the environment."""
        for _ in range(self.random.randrange(5)):
            if depth == 2 or self.chance(0.6):
                yield self.setting()
                continue
            relative = Path(self.random.choice([".", "inner"]), self.unique())
            path = (folder or Path.cwd()) / relative
            self.file(path, depth + 1)
            condition = self.random.choice(CONDITIONS).format(home=Path.cwd())
            key = "include.path" if self.chance(0.3) else f"includeIf.{condition}.path"
            names = [path, f"~/{path.relative_to(Path.cwd())}"] + [relative] * bool(folder)
            yield key, str(self.random.choice(names))

    def file(self, path, depth=0):
        path = Path(path).absolute()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            for key, value in self.settings(path.parent, depth):
                section, _, subsection = key.rpartition(".")[0].partition(".")
                header = f'{section} "{subsection}"' if subsection else section
                assignment = "" if value == "true" and self.chance(0.5) else f' = "{value}"'
                file.write(f"[{header}]\n\t{key.rpartition('.')[2]}{assignment}\n")

    def environment(self):
        home = Path.cwd()
        optional = {
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_GLOBAL": self.random.choice([f"{home}/global", "/dev/null"]),
            "XDG_CONFIG_HOME": f"{home}/xdg",
            "GIT_AUTHOR_NAME": "From Variable",
            "GIT_COMMITTER_EMAIL": "variable@example.com",
            "EMAIL": "plain@example.com",
        }
        env = {"GIT_CONFIG_NOSYSTEM": "0", "GIT_CONFIG_SYSTEM": f"{home}/system", **DATES}
        env.update({name: value for name, value in optional.items() if self.chance(0.25)})
        if self.chance(0.4):
            for number, (key, value) in enumerate(self.settings(None)):
                env[f"GIT_CONFIG_KEY_{number}"], env[f"GIT_CONFIG_VALUE_{number}"] = key, value
                env["GIT_CONFIG_COUNT"] = str(number + 1)
        if self.chance(0.3):
            options = [word for pair in self.settings(None) for word in ("-c", "=".join(pair))]
            show = ("-c", "alias.options=!printenv GIT_CONFIG_PARAMETERS", "options")
            env["GIT_CONFIG_PARAMETERS"] = git(*options, *show).strip()
        return env


def scatter(seed):
    """Makes a repository and its configuration. Returns the work tree and the environment."""
    generator = Generator(seed)
    git("init", "-q", "-b", "main", "Repo")
    git(*FIRST, "commit", "-q", "--allow-empty", "-m", "First", cwd="Repo")
    if generator.chance(0.3):
        git("worktree", "add", "-q", "-b", "topic/one", "../linked", cwd="Repo")
        worktree, git_folder = "linked", "Repo/.git/worktrees/linked"
    else:
        git("checkout", "-q", generator.random.choice(["-btopic/one", "--detach"]), cwd="Repo")
        os.symlink("Repo", "link")
        worktree, git_folder = generator.random.choice(["Repo", "link"]), "Repo/.git"
    env = generator.environment()
    url = generator.random.choice(["https://example.com/work/a.git", "git@example.com:b/c"])
    with open("Repo/.git/config", "a") as local:
        local.write(f'[remote "origin"]\nurl = {url}\n[gpg]\nprogram = false\n')
        local.write(f"[extensions]\nworktreeConfig = {generator.chance(0.6)}\n")
    write("system", "[user]\nname = System\n" + "email = s@example.com\n" * generator.chance(0.7))
    for path in ("system", "global", ".gitconfig", ".config/git/config", "xdg/git/config"):
        generator.file(path)
    generator.file("Repo/.git/config")
    generator.file(f"{git_folder}/config.worktree")
    return worktree, {**env, "PWD": os.path.abspath(worktree)}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_commit_is_gits_or_there_is_none(seed):
    worktree, env = scatter(seed)

    def ask_git(*arguments):
        options = dict(cwd=worktree, env={**os.environ, **env}, capture_output=True, text=True)
        return subprocess.run(["git", *arguments], **options)

    # Git goes first, and is then taken back. It cannot sign, since gpg.program fails.
    first = ask_git("rev-parse", "HEAD").stdout.strip()
    write(f"{worktree}/a.py", patched(SOURCE))
    ask_git("add", "a.py")
    theirs = ask_git("commit", "-m", "Mine")
    expected = ask_git("cat-file", "commit", "HEAD").stdout
    ask_git("reset", "--hard", first).check_returncode()

    arguments = ("--source", "-", "--output", "a.py", "--commit", "--message", "Mine")
    ours = run(*arguments, stdin=SOURCE, env=env, cwd=worktree, code=None)
    if ours.returncode == 0:
        assert theirs.returncode == 0, theirs.stderr
        assert ask_git("cat-file", "commit", "HEAD").stdout == expected
    elif "gpgsign" in ours.err:
        assert ask_git("config", "--bool", "commit.gpgsign").stdout == "true\n"
    else:
        # Git makes up what is missing from the account and the machine's name, where we refuse.
        assert "no identity" in ours.err
        configured = re.findall(r"(?:é! x|System|From Variable) <\w+@example\.com>", expected)
        assert theirs.returncode != 0 or len(configured) < 2


@pytest.mark.parametrize(
    "env, words",
    [
        ({"GIT_CONFIG_COUNT": "many"}, "no count"),
        ({"GIT_CONFIG_COUNT": "1"}, "GIT_CONFIG_KEY_0"),
        ({"GIT_CONFIG_PARAMETERS": "'user.name"}, "format"),
        ({"GIT_CONFIG_PARAMETERS": "'name=x'"}, "no section"),
        ({"GIT_CONFIG_PARAMETERS": "'include.path=relative'"}, "which file"),
        ({"GIT_CONFIG_PARAMETERS": "'commit.gpgsign'"}, "gpgsign"),
        ({"GIT_CONFIG_NOSYSTEM": "perhaps"}, "neither true nor false"),
        ({"GIT_AUTHOR_NAME": ""}, "no identity"),
    ],
)
def test_an_environment_that_stops_git_stops_us(env, words):
    write(".gitconfig", "[user]\nname = A\nemail = a@example.com\n[gpg]\nprogram = false\n")
    git("init", "-q")
    by_git = ["git", "commit", "--allow-empty", "-m", "Mine"]
    assert subprocess.run(by_git, env={**os.environ, **env}, capture_output=True).returncode != 0
    assert words in run("--source", SAMPLE, "-o", "a.py", "--commit", env=env, code=1).err
    assert not Path("a.py").exists()
