"""This process's side of the control folder. docs/capture-protocol.md describes it."""

import contextlib
import errno
import fcntl
import json
import os
import stat
import time
from typing import Any, Optional

from .request import Request, is_id, parse_request

LARGEST_REQUEST = 1 << 20
# `capture` rewrites its request twice a second. This leaves room for clocks that differ.
OLDEST_REQUEST_SECONDS = 60


def control_folder() -> str:
    given = os.environ.get("PATCH_EXECUTOR_CONTROL")
    return os.path.abspath(given or f"/tmp/patch-executor-{os.geteuid()}")


def check_control_folder(folder: str) -> None:
    """Whoever can write there can pause the server."""
    found = os.stat(folder)
    for owner in (os.lstat(folder).st_uid, found.st_uid):
        if owner not in (0, os.geteuid()):
            raise PermissionError(f"it belongs to user {owner}")
    if found.st_mode & stat.S_IWOTH:
        raise PermissionError("everyone can write there")


def boot_id() -> Optional[str]:
    with contextlib.suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()
    return None


def write_json(path: str, content: dict[str, Any], mode: str) -> None:
    with open(path, mode) as file:
        file.write(json.dumps(content))
        file.truncate()


class Registration:
    """The folder by which `capture` knows this process."""

    def __init__(self, control: str, status: dict[str, Any]) -> None:
        self.control, self.id = control, os.urandom(8).hex()
        os.makedirs(control, mode=0o700, exist_ok=True)
        check_control_folder(control)
        self.folder = f"{control}/.new-{self.id}"
        self.lock = -1
        os.mkdir(self.folder)
        try:
            self.lock = os.open(f"{self.folder}/lock", os.O_RDWR | os.O_CREAT, 0o666)
            fcntl.lockf(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.publish(status)
            os.rename(self.folder, f"{control}/process-{self.id}")
        except OSError:
            self.remove()
            raise
        self.folder = f"{control}/process-{self.id}"

    def publish(self, status: dict[str, Any]) -> None:
        path = f"{self.folder}/status.json"
        try:
            write_json(f"{path}.new", status, "w")
            os.replace(f"{path}.new", path)
        except OSError as fault:
            if fault.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            write_json(path, status, "r+")  # This needs no new block.

    def is_intact(self) -> bool:
        """A cleaner of /tmp may have deleted the lock, without which we seem dead."""
        try:
            return os.path.samestat(os.stat(f"{self.folder}/lock"), os.fstat(self.lock))
        except FileNotFoundError:
            return False

    def read_peer(self, peer: str) -> dict[str, Any]:
        """The status of another process; empty if it has none."""
        if is_id(peer):
            with contextlib.suppress(OSError, ValueError):
                with open(f"{self.control}/process-{peer}/status.json", "rb") as status:
                    return dict(json.loads(status.read(LARGEST_REQUEST)))
        return {}

    def read_request(self) -> Optional[Request]:
        """Raises ValueError if there is one that cannot be used."""
        # Opening the folder makes NFS look at it anew.
        folder = os.open(self.control, os.O_RDONLY | os.O_DIRECTORY)
        try:
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            descriptor = os.open("request.json", flags, dir_fd=folder)
        except FileNotFoundError:
            return None
        except OSError as fault:
            raise ValueError(f"it cannot be opened: {fault.strerror}") from None
        finally:
            os.close(folder)
        try:
            check_control_folder(self.control)
            found = os.fstat(descriptor)
            if not stat.S_ISREG(found.st_mode) or found.st_size > LARGEST_REQUEST:
                raise ValueError("it is not a small plain file")
            if time.time() - found.st_mtime > OLDEST_REQUEST_SECONDS:
                return None
            return parse_request(os.read(descriptor, LARGEST_REQUEST))
        finally:
            os.close(descriptor)

    def let_go(self) -> None:
        if self.lock >= 0:
            os.close(self.lock)
            self.lock = -1

    def remove(self) -> None:
        """Leaves everything if a result is waiting: `capture` needs the status to collect it."""
        with contextlib.suppress(OSError):
            names = os.listdir(self.folder)
            if set(names) <= {"lock", "status.json", "status.json.new"}:
                for name in names:
                    os.unlink(f"{self.folder}/{name}")
                os.rmdir(self.folder)
        self.let_go()
