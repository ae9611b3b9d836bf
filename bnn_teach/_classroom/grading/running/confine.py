"""Shut this process, and all that it starts, into its own folders. `probe` shows what that did.

On Linux, Landlock guards the files. It binds one thread, so call this before any other starts.
A seccomp filter closes what Landlock leaves open. macOS has a sandbox of its own.
"""

import ctypes
import errno
import json
import os
import site
import struct
import sys
from contextlib import suppress
from pathlib import Path

from bnn_teach._files import PACKAGE

LANDLOCK = 6  # the latest version of its interface that is used here
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # its system calls, on every processor
READ, OF_A_FILE = 0b1101, 0b1100_0000_0000_0111  # sets of its rights
NOT_EQUAL, EQUAL, AT_LEAST, MASKED_EQUAL = 1, 4, 5, 7  # libseccomp's comparisons
NETLINK = 16  # a family of sockets
PARTS = ("bin", "lib", "lib64", "pyvenv.cfg", "share/fonts", "share/jupyter", "share/zoneinfo")
SYSTEM = (
    "/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types", "/etc/fonts", "/dev/urandom",
    "/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu",
    "/nix/store", "/System/Library", "/System/Volumes/Preboot", "/private/var/db/timezone",
    "/opt/homebrew/Cellar", "/usr/local/Cellar",
)  # fmt: skip


def installation() -> list[Path]:
    """What a notebook may read. Not all of sys.path: an editable install puts the masters there."""
    roots = ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix)
    paths = [Path(root, part) for root in roots for part in PARTS]
    paths += [Path(p) for p in sys.path if p and any(Path(p).glob("*.dist-info"))]
    paths += [PACKAGE, *map(Path, [*site.getsitepackages(), *SYSTEM])]
    return [path.resolve() for path in paths if os.path.exists(path)]  # noqa: PTH110


def leave_root(room: Path, readable: list[Path]) -> None:
    """Become `nobody`, who is given the room."""
    if sys.platform == "win32" or os.geteuid():
        return
    import pwd

    user, group = pwd.getpwnam("nobody")[2:4]
    for path in (room, *room.rglob("*")):
        os.lchown(path, user, group)
    room.parent.chmod(0o711)
    on_the_way = {folder for path in (room.parent, *readable) for folder in (path, *path.parents)}
    is_shut_out = any(path.is_dir() and not path.stat().st_mode & 0o001 for path in on_the_way)
    if sys.platform == "linux":
        _prctl(38, 1)  # PR_SET_NO_NEW_PRIVS: no way back, as by sudo
        _prctl(8, is_shut_out)  # PR_SET_KEEPCAPS
    os.setgroups([])
    os.setgid(group)
    os.setuid(user)
    if sys.platform == "linux" and is_shut_out:
        # Python is in root's own home. Keep CAP_DAC_READ_SEARCH alone: Landlock still binds it.
        header = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
        that_one, none = struct.pack("6I", 4, 4, 4, 0, 0, 0), bytes(24)
        if _libc().capset(header, that_one) != 0 and _libc().capset(header, none) != 0:
            raise PermissionError("root's powers could not be given up")
        _prctl(47, 2, 2)  # PR_CAP_AMBIENT: for the programs that it starts, too


def confine(writable: list[Path], readable: list[Path], landlock: int) -> None:
    """Do as much as this machine can, with Landlock up to the version given."""
    writable = [*writable, Path(os.devnull)]
    if sys.platform == "linux":
        _prctl(38, 1)  # PR_SET_NO_NEW_PRIVS, which both of these need
        version = min(landlock, _libc().syscall(CREATE_RULESET, None, ctypes.c_size_t(0), 1))
        if version > 0:
            _landlock(writable, readable, version)
        with suppress(OSError):  # libseccomp is missing
            _seccomp(version)
    elif sys.platform == "darwin":
        _sandbox(writable, readable)


def _landlock(writable: list[Path], readable: list[Path], version: int) -> None:
    everything = 2 ** {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16) - 1  # its rights over files
    tcp, signals = 0b11 if version >= 4 else 0, 0b11 if version >= 6 else 0
    denied = struct.pack("3Q", everything, tcp, signals)
    rules = _libc().syscall(CREATE_RULESET, denied, ctypes.c_size_t(len(denied)), 0)
    for path in (*readable, *writable):
        rights = (everything if path in writable else READ) & (-1 if path.is_dir() else OF_A_FILE)
        place = os.open(path, getattr(os, "O_PATH", 0))
        _libc().syscall(ADD_RULE, rules, 1, struct.pack("=Qi", rights, place), 0)
        os.close(place)
    _libc().syscall(RESTRICT_SELF, rules, 0)
    os.close(rules)


def _seccomp(landlock: int) -> None:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(0x7FFF0000))  # whatever has no rule is allowed

    def answer(error: int, calls: str, *condition: int) -> None:
        """A condition is an argument's index, a comparison, and two numbers for it."""
        packed = struct.pack("IIQQ", *condition) if condition else None
        for call in calls.split():
            number = library.seccomp_syscall_resolve_name(call.encode())
            number = int(call) if call.isdigit() else number
            library.seccomp_rule_add_array(rules, 0x50000 | error, number, bool(packed), packed)

    # The kernel listens on Unix sockets in its room, and needs no other socket.
    for family in range(2, NETLINK):
        answer(errno.EACCES, "socket", 0, EQUAL, family, 0)
    answer(errno.EOPNOTSUPP, "socket", 0, AT_LEAST, NETLINK, 0)  # ZeroMQ aborts on another error
    answer(errno.EACCES, "connect io_uring_setup open_by_handle_at")
    answer(errno.EPERM, "prlimit64", 0, NOT_EQUAL, 0, 0)
    # A filter cannot see whose file is meant. So these succeed, as copying needs, and do nothing.
    # Three are too new for some libseccomps to name: fchmodat2, setxattrat and removexattrat.
    answer(0, "chmod fchmod fchmodat chown fchown lchown fchownat utime utimes futimesat utimensat")
    answer(0, "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr 452 463 466")
    answer(0, "setsid setpgid")  # so that every process ends with the kernel
    if landlock < 3:
        answer(errno.EACCES, "truncate openat2")
        for index, call in enumerate(("open", "openat"), start=1):
            answer(errno.EACCES, call, index, MASKED_EQUAL, os.O_TRUNC | 0b11, os.O_TRUNC)
    if landlock < 6:
        answer(errno.EPERM, "tkill pidfd_send_signal")
        calls = "kill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
        answer(errno.EPERM, calls, 0, NOT_EQUAL, os.getpid(), 0)
    library.seccomp_load(rules)


def _sandbox(writable: list[Path], readable: list[Path]) -> None:
    own, shared = (
        " ".join(f"(subpath {json.dumps(str(path), ensure_ascii=False)})" for path in paths)
        for paths in (writable, readable)
    )
    profile = f"""(version 1) (deny default)
        (allow process-fork process-exec sysctl-read file-read-metadata)
        (allow signal process-info* (target same-sandbox))
        (allow file-read* file-map-executable (literal "/") {shared} {own})
        (allow file-write* network-bind network-inbound {own})"""
    _libc().sandbox_init(profile.encode(), ctypes.c_uint64(0), ctypes.byref(ctypes.c_char_p()))


def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _prctl(*arguments: int) -> None:
    _libc().prctl(*map(ctypes.c_ulong, (*arguments, 0, 0, 0)[:5]))
