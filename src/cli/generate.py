"""Rewrite the completions and the man page's options from --help: generate.py PROGRAM CHECKOUT"""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HEADER = "# Made by generate.py; ./dev format runs it.\n"


class Option(NamedTuple):
    letter: str
    name: str
    value: str
    help: str


class Interface:
    def __init__(self, program: str) -> None:
        self.program = program
        rows = self.ask("--help").split("--help of its own:\n")[1].split("\n\n")[0]
        self.commands = [row.strip().split("  ")[0] for row in rows.splitlines()]
        self.first_words = " ".join(dict.fromkeys(name.split()[0] for name in self.commands))
        self.trace_words = " ".join(name.split()[1] for name in self.commands if " " in name)
        self.recipes = " ".join(row.split()[0] for row in self.ask("list").splitlines())

    def ask(self, *words: str) -> str:
        return subprocess.check_output([self.program, *words], text=True)

    def options(self, command: str) -> list[Option]:
        text = self.ask(*command.split(), "--help").split("Options:\n")[1].split("\n\n")[0]
        rows = re.findall(r"(?m)^  (?:-(\w), )?--(\S+) (\S*)\s+(.*)", text)
        return [Option(*row) for row in rows]

    def words(self, option: Option) -> str:
        """What to offer for its value, beside any files."""
        choices = option.value.replace("|", " ") if option.value.islower() else ""
        return self.recipes if option.value == "RECIPE" else choices


def takes_files(option: Option) -> bool:
    return option.value in ("FILE", "PATH", "DIR", "RECIPE")


def bash(interface: Interface) -> str:
    options = values = ""
    for command in interface.commands:
        own = interface.options(command)
        options += f"    '{command}') words='{' '.join('--' + o.name for o in own)}' ;;\n"
        values += "".join(
            f"    '{command} --{o.name}') words='{interface.words(o)}' ;;\n"
            for o in own
            if interface.words(o)
        )
    return f"""{HEADER}_patch_executor() {{
    local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}}
    local command=${{COMP_WORDS[1]}} words=
    [[ $command = -* ]] && command=apply
    [[ $command = trace ]] && command+=" ${{COMP_WORDS[2]}}"
    case "$command $previous" in
    *' trace') words='{interface.trace_words}' ;;
{values}    'show '* | 'test '*) words='{interface.recipes}' ;;
    esac
    [[ $COMP_CWORD = 1 ]] && words='{interface.first_words}'
    [[ $current = -* ]] && case $command in
{options}    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _patch_executor patch-executor
"""


def zsh(interface: Interface) -> str:
    cases = ""
    for command in interface.commands:
        cases += f"'{command}')\n    _arguments"
        for option in interface.options(command):
            words, meaning = interface.words(option), option.help.replace(":", "\\:")
            action = (
                "_patch_executor_recipes"
                if option.value == "RECIPE"
                else f"({words})"
                if words
                else "_files"
                if takes_files(option)
                else " "
            )
            spec = f"=[{meaning}]:{option.value}:{action}" if option.value else f"[{meaning}]"
            cases += " \\\n        " + shlex.quote(f"*--{option.name}{spec}")
        operands = "_patch_executor_recipes" if command in ("show", "test") else "_files"
        cases += f" \\\n        '*:argument:{operands}'\n    ;;\n"
    return f"""#compdef patch-executor
{HEADER}_patch_executor_recipes() {{
    _alternative 'recipes:recipe:({interface.recipes})' 'files:file:_files'
}}

local command=
while [[ $words[2] != -* && ( -z $command || $command = trace ) ]]; do
    if (( CURRENT == 2 )); then
        [[ -z $command ]] && compadd {interface.first_words}
        [[ -n $command ]] && compadd {interface.trace_words}
        return 0
    fi
    command+="${{command:+ }}$words[2]"
    shift words
    (( CURRENT-- ))
done
case ${{command:-apply}} in
{cases}esac
"""


def fish(interface: Interface) -> str:
    start = "complete -c patch-executor -n"
    text = f"""{HEADER}function __patch_executor_is
    set -l words (commandline -opc)[2..]
    string match -qr -- '^[a-z]' "$words"; or set words apply
    string match -q -- "$argv *" "$words "
end

{start} 'test (count (commandline -opc)) = 1' -fa '{interface.first_words}'
{start} 'test (commandline -opc)[-1] = trace' -fa '{interface.trace_words}'
{start} '__patch_executor_is show; or __patch_executor_is test' -a '{interface.recipes}'
"""
    for command in interface.commands:
        for option in interface.options(command):
            value = " -rF" if takes_files(option) else " -x" if option.value else ""
            words = f" -a '{interface.words(option)}'" if interface.words(option) else ""
            text += (
                f"{start} '__patch_executor_is {command}' -l {option.name}{value}{words} "
                f"-d {shlex.quote(option.help)}\n"
            )
    return text


def man_item(option: Option) -> str:
    names = [f"-{option.letter}"] * bool(option.letter) + [f"--{option.name}"]
    term = ", ".join(f"\\fB{name}\\fR" for name in names)
    if option.value:
        term += f" {option.value}" if option.value.islower() else f" \\fI{option.value}\\fR"
    # A plain hyphen may be printed as one that no shell accepts.
    meaning = re.sub(r"(?<!\w)-[\w-]*", lambda flag: flag[0].replace("-", "\\-"), option.help)
    return ".TP\n" + term.replace("-", "\\-") + f"\n{meaning}.\n"


def man_page(interface: Interface, page: str) -> str:
    """Replaces the list that ends OPTIONS and each command's section, and keeps the prose."""
    options = {command: interface.options(command) for command in interface.commands}
    common = [o for o in options["apply"] if all(o in own for own in options.values())]
    lists = {command: [o for o in own if o not in common] for command, own in options.items()}
    lists["apply"] = [o for o in lists["apply"] if o not in lists["revert"]]
    lists["OPTIONS"] = common
    text = ""
    for section in re.split(r"(?m)^(?=\.S[SH] )", page):
        listed = lists.pop(section.split("\n")[0][len(".SS ") :], None)
        if listed is not None:
            section = section.split(".TP\n")[0] + "".join(map(man_item, listed))
        text += section
    if lists:
        sys.exit(f"the man page needs a section for: {', '.join(lists)}")
    return text


def main(program: str, checkout: str) -> None:
    interface = Interface(program)
    files = {"patch-executor.bash": bash, "_patch-executor": zsh, "patch-executor.fish": fish}
    for name, script in files.items():
        Path(checkout, "src/cli/completions", name).write_text(script(interface))
    page = Path(checkout, "docs/man/patch-executor.1")
    page.write_text(man_page(interface, page.read_text()))


if __name__ == "__main__":
    main(*sys.argv[1:])
