"""Real images and containers, from buildah, with no engine and no registry."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from support import PROGRAM, SAMPLES, write

SITE = "usr/local/lib/python3.12/dist-packages"
EXECUTOR = "tensorrt_llm/_torch/pyexecutor/py_executor.py"
DOCKERFILE = SAMPLES / "deploy/Dockerfile"

# Like NVIDIA's image, it sets the path of libraries only in the shell's start-up file.
SYSTEM = """
FROM scratch
ADD base.tar /
RUN echo root:x:0:0::/root:/bin/bash >/etc/passwd && \\
    echo export LD_LIBRARY_PATH=/usr/local/tensorrt/lib >/etc/start-up
ENV BASH_ENV=/etc/start-up PATH=/usr/local/bin:/usr/bin:/bin
"""


class BuildahError(Exception):
    pass


def copy_python(root):
    """Copies this machine's Python into an image, which is quicker than to fetch it again."""
    python = Path("/usr/bin/python3").resolve()
    library = Path("/usr/lib", python.name)
    linked = subprocess.check_output(["ldd", python, *library.glob("lib-dynload/*.so")], text=True)
    unused = shutil.ignore_patterns("config-3*", "test", "sitecustomize.py")
    for folder in (library, Path("/usr/share/python-wheels")):
        shutil.copytree(folder, root / folder.relative_to("/"), ignore=unused)
    for file in {"/usr/bin/python3", *re.findall(r"=> (/\S+)", linked)}:
        copy = root / file.lstrip("/")
        if not copy.exists():
            shutil.copy(file, copy)


class Store:
    """Images and containers, all inside one folder. `system` is an image with just a shell."""

    def __init__(self, folder):
        self.buildah = ["buildah", "--root", f"{folder}/images", "--runroot", f"{folder}/run"]
        self.buildah += ["--storage-driver", "vfs"]
        self.context = folder / "context"
        self.context.mkdir()
        shutil.copy(PROGRAM, self.context)
        (wheel,) = Path(os.environ["WHEEL_FOLDER"]).glob("*.whl")
        shutil.copy(wheel, self.context)
        shutil.copy(os.environ["BASE_TARBALL"], self.context / "base.tar")
        self.system = self.build("system", write(folder / "Dockerfile", SYSTEM))

    def __call__(self, *arguments):
        command = [*self.buildah, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        if done.returncode:
            raise BuildahError(done.stderr)
        return done.stdout.strip()

    def build(self, tag, dockerfile, *options):
        flags = ("--isolation", "chroot", "--pull-never", "--file", Path(dockerfile).resolve())
        self("bud", *flags, "--tag", tag, *options, self.context)
        return f"localhost/{tag}"

    def container(self, image):
        return self("from", "--pull-never", image)

    def files(self, container):
        return Path(self("mount", container))

    def run_command(self, *options):
        """Words to put before a container's name and a command."""
        return [*self.buildah, "run", "--isolation", "chroot", *options]

    def install(self, container, packages):
        site = self.files(container) / SITE
        for path, content in packages.items():
            write(site / path.split("/")[0] / "__init__.py", "")
            write(site / path, content)

    def serving_image(self, tag, packages):
        container = self.container(self.system)
        self.install(container, packages)
        self("commit", "--rm", container, tag)
        return f"localhost/{tag}"

    def with_pip(self, tag, image):
        """Adds a virtual environment that is first on PATH."""
        container = self.container(image)
        copy_python(self.files(container))
        self("run", "--isolation", "chroot", container, "python3", "-m", "venv", "/opt/venv")
        self("config", "--env", "PATH=/opt/venv/bin:/usr/local/bin:/usr/bin:/bin", container)
        self("commit", "--rm", container, tag)
        return f"localhost/{tag}"
