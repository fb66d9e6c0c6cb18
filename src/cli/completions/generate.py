"""Rewrite the completions from the program's --help: generate.py PROGRAM FOLDER"""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HEADER = "# Made by generate.py; ./dev format runs it.\n"


class Option(NamedTuple):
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
        return [Option(*row) for row in re.findall(r"(?m)^  (?:-\w, )?--(\S+) (\S*)\s+(.*)", text)]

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


def main(program: str, folder: str) -> None:
    interface = Interface(program)
    files = {"patch-executor.bash": bash, "_patch-executor": zsh, "patch-executor.fish": fish}
    for name, script in files.items():
        Path(folder, name).write_text(script(interface))


if __name__ == "__main__":
    main(*sys.argv[1:])
