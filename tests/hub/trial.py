"""A real hub on localhost, set up by the commands of docs/hub.md, for the test and the benchmark.

The manual's folders, its group and its port are replaced by ones of our own, in the commands and
in a copy of the repository. All that is made is removed afterwards.
"""

import csv
import grp
import os
import pwd
import re
import secrets
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tools.classroom import PATIENCE

REPOSITORY = Path(__file__).parents[2]


def manual(heading: str) -> list[str]:
    """The blocks of commands in one section."""
    page = (REPOSITORY / "docs/hub.md").read_text(encoding="utf-8")
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```(?:bash|text)\n(.*?)\n```", section, re.M | re.S)


def free_ports(count: int) -> list[int]:
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


def wait_until(condition, what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited in vain for {what}.")
        time.sleep(0.2)


def processes_of(login: str) -> list[psutil.Process]:
    uid = pwd.getpwnam(login).pw_uid
    found = psutil.process_iter(["uids", "status"])
    return [p for p in found if p.info["uids"].real == uid and p.info["status"] != "zombie"]


def end(processes: list[psutil.Process]) -> bool:
    """Kill them, and say whether there was none."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return not processes


class Trial:
    def __init__(self, folder: Path) -> None:
        self.group = f"bnn-trial-{secrets.token_hex(3)}"
        self.root, self.own_course = folder / "root", folder / "course"
        self.environment = Path(os.environ.get("BNN_HUB_ENV") or folder / "environment")
        self.config = self.root / "bnn-teach/hub/jupyterhub_config.py"
        self.port, *self._inner_ports = free_ports(3)
        self.logins: set[str] = set()
        self.process: psutil.Popen | None = None
        self.url = ""

    def local(self, text: str) -> str:
        for theirs, ours in {
            "/opt/bnn-hub": self.environment,
            "/srv/bnn-course": self.own_course,
            "bnn-students": self.group,
            "bnn-lecturers": f"{self.group}-staff",
            "127.0.0.1:8000": f"127.0.0.1:{self.port}",
            "0.0.0.0:443": f"127.0.0.1:{self.port}",
            "https://hub.example.edu": self.url,
        }.items():
            text = text.replace(theirs, str(ours))
        return text

    def run(self, commands: str, status: int = 0) -> str:
        """Type commands as root, and return what they print."""
        done = subprocess.run(
            ["bash", "-ec", self.local(commands)],
            cwd=self.root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=2 * PATIENCE,
        )
        if done.returncode != status:
            raise RuntimeError(f"{commands}\nended with {done.returncode}:\n{done.stdout}")
        return done.stdout

    def install(self) -> None:
        self.root.mkdir(mode=0o700)
        litter = shutil.ignore_patterns(".*", "__pycache__")
        shutil.copytree(REPOSITORY, self.root / "bnn-teach", ignore=litter)
        for path in self.config.parent.glob("*.py"):
            path.write_text(self.local(path.read_text(encoding="utf-8")), encoding="utf-8")
        with self.config.open("a", encoding="utf-8") as config:
            hub, proxy = (f"http://127.0.0.1:{port}" for port in self._inner_ports)
            print(f"c.JupyterHub.hub_bind_url = {hub!r}", file=config)
            print(f"c.ConfigurableHTTPProxy.api_url = {proxy!r}", file=config)
            print("c.Spawner.args += ['--LabApp.expose_app_in_browser=True']", file=config)
        if not os.environ.get("BNN_HUB_ENV"):
            self.run(*manual("Install"))

    def login(self, name: str) -> str:
        """A name that nobody else has. Its user, if one is made, is removed at the end."""
        self.logins.add(login := f"{self.group}-{name}")
        return login

    def enrol(self, logins: list[str]) -> dict[str, str]:
        """Return every student's password."""
        (self.root / "class.txt").write_text("\r\n".join(logins), encoding="utf-8-sig")
        self.run(*manual("Make the accounts"))
        with (self.root / "passwords.csv").open(encoding="utf-8") as file:
            return {row["login"]: row["password"] for row in csv.DictReader(file)}

    @contextmanager
    def running(self, heading: str = "Start") -> Iterator[None]:
        (command,) = manual(heading)
        # A browser takes every name under localhost for this machine.
        host = "https://hub.localhost" if "https:" in command else "http://127.0.0.1"
        self.url = f"{host}:{self.port}"
        log = self.root / "hub.log"
        with log.open("wb") as file:
            self.process = hub = psutil.Popen(
                ["bash", "-c", f"exec {self.local(command)}"],
                cwd=self.root,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        try:
            ready = b"JupyterHub is now running"
            wait_until(lambda: ready in log.read_bytes() or hub.poll() is not None, "the hub")
            if hub.poll() is not None:
                raise RuntimeError(log.read_text(encoding="utf-8"))
            yield
        finally:
            if hub.poll() is None:
                family = [hub, *hub.children(recursive=True)]
                try:
                    hub.send_signal(signal.SIGINT)
                    hub.wait(PATIENCE)
                except BaseException:
                    end(family)
                    raise

    def remove_users(self) -> None:
        for login in self.logins & {user.pw_name for user in pwd.getpwall()}:
            wait_until(lambda login=login: end(processes_of(login)), f"{login}'s processes to end")
            self.run(f"userdel --force --remove {login}")
        for name in {self.group, f"{self.group}-staff"} & {g.gr_name for g in grp.getgrall()}:
            self.run(f"groupdel {name}")


@contextmanager
def trial() -> Iterator[Trial]:
    if os.geteuid() != 0:
        raise PermissionError("A hub makes system users, so run this as root.")
    # Students must be able to reach the environment, which they could not in pytest's own folder.
    with TemporaryDirectory(prefix="bnn-trial-", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        hub = Trial(Path(folder))
        try:
            hub.install()
            yield hub
        finally:
            hub.remove_users()
