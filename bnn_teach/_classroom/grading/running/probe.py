"""Before any student's code runs, a notebook of our own tries what theirs must not be able to."""

import os
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

from bnn_teach._files import PACKAGE

from .job import Job, MachineFault, Outcome, Step

UNCONFINED = "Nothing was enforced (--unconfined): a notebook could use the files and the network."
WAYS_ON = (
    "Nothing was graded. Grade on Linux 5.13 or later, as in WSL or a container; or add "
    "--unconfined, to let students' code read, change and send whatever you can"
)
ESSENTIAL = ("read your files", "change your files")


def prove_confinement(run: Callable[[Job], list[Outcome]], private: list[Path]) -> str:
    """Say what is enforced. Raises ValueError unless the files are safe, `private` among them."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as server:
        (bait := Path(folder, "bait")).touch()
        for path in (bait, bait.parent):
            path.chmod(0o777)  # so that nothing but the confinement guards it
        attempts = _attempts(bait, [path.absolute() for path in private], server.getsockname())
        steps = [Step("probe", f"import os, signal, socket\n{c}", "check") for *_, c in attempts]
        try:
            outcomes = run(Job(steps, memory=1000, alone=True))
        except MachineFault as fault:
            raise ValueError(f"no confined notebook can run here: {fault}. {WAYS_ON}") from None
    is_enforced = {power: True for power, _, _ in attempts}
    for (power, detail, _), outcome in zip(attempts, outcomes, strict=True):
        if outcome.error not in ("PermissionError", "OSError"):
            is_enforced[power] = False
            if power in ESSENTIAL:
                raise ValueError(f"on this machine a notebook can {detail or power}. {WAYS_ON}")
    said = f"a notebook cannot {', '.join(p for p, holds in is_enforced.items() if holds)}."
    if still := [power for power, holds in is_enforced.items() if not holds]:
        said += f" Not enforced: it can {', '.join(still)}."
    return f"Enforced on this machine: {said}"


def _attempts(bait: Path, private: list[Path], address: object) -> list[tuple[str, str, str]]:
    """A power, what to call this use of it, and the code."""
    read, change = ESSENTIAL
    file, package = repr(str(bait)), repr(str(PACKAGE / "__init__.py"))
    beside = "which lies among Python's libraries: move it"
    mode = f"os.chmod({file}, 0o666)\nif os.stat({file}).st_mode & 1: raise OSError"
    return [
        (read, "", f"open({file}).close()"),
        *((read, f"read {p}, {beside}", f"os.open({str(p)!r}, os.O_RDONLY)") for p in private),
        (change, "", f"open({file}, 'a').close()"),
        ("change their permissions", "", mode),
        (change, "", f"os.truncate({file}, 0)"),
        (change, "", f"os.mkdir({file} + '2')"),
        (change, "edit the package", f"open({package}, 'a').close()"),
        ("use the network", "", f"socket.create_connection({address}, 5)"),
        ("use the network", "", f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'', {address})"),
        ("call local services", "", f"socket.socket(socket.AF_UNIX).connect({file})"),
        (change, "", f"os.remove({file})"),
        ("signal the grader", "", f"os.kill({os.getpid()}, signal.SIGCONT)"),
        ("act as root", "", "os.setuid(0)"),
    ]
