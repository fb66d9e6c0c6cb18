"""Write the C table of built-in files: embed.py OUTPUT FILE..."""

import sys
from pathlib import Path


def entry(path: Path) -> str:
    content = path.read_bytes()
    lines = "\n".join(
        '"' + "".join(f"\\{byte:03o}" for byte in line) + '"'
        for line in content.splitlines(keepends=True)
    )
    return f'{{"{path.name}", {{\n{lines}, {len(content)}}}}},\n'


def main(output: str, *files: str) -> None:
    paths = sorted(map(Path, files), key=lambda path: path.name)
    entries = "".join(map(entry, paths))
    Path(output).write_text(
        f'#include "base/builtin.h"\nconst BuiltinFile BUILTIN_FILES[] = {{\n{entries}{{0}}}};\n'
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
