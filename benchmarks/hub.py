"""A class runs lecture 06 at once on a real hub, and then drags; against one student alone.

    python benchmarks/hub.py [--students 20]

Run it as root: it sets up the hub of docs/hub.md on localhost, and removes its users afterwards.
There are no browsers. Each student logs in by the form, and then sends a browser's messages over
the kernel's websocket: Run All, and 30 moves of the first explorer's first slider, each as soon
as the last one's picture has come. No frames are asked for ahead, so the kernel draws every move.
The class starts each stage together. Memory is read after the drag. PSS divides a page between
the processes that share it, so it adds up over a class; RSS counts it whole in each.
"""

import argparse
import json
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from statistics import median
from threading import Thread
from typing import Any

import psutil
import requests
import websocket
from jupyter_client.jsonutil import json_default
from jupyter_client.session import Session
from jupyter_server.services.kernels.connection.base import deserialize_binary_message

from tests.hub.trial import Trial, processes_of, trial

LECTURE = "lectures/06_bayesian_neural_networks.ipynb"
MOVES = 30
PATIENCE = 1800  # seconds
MEGABYTE = 1e6


class Student:
    def __init__(self, hub: Trial, login: str, password: str) -> None:
        self.hub, self.login, self.password = hub, login, password
        self.server = f"{hub.url}/user/{login}"
        self.web, self.session = requests.Session(), Session()
        self.web.trust_env = False  # no proxy
        self.panels: dict[str, dict[str, Any]] = {}  # each explorer's state, by its comm's id
        self.inbox: SimpleQueue[tuple[int, bytes]] = SimpleQueue()
        self.waits: list[float] = []

    def request(self, method: str, url: str, **more: Any) -> requests.Response:
        response = self.web.request(method, url, timeout=PATIENCE, **more)
        response.raise_for_status()
        return response

    def log_in(self) -> None:
        """To the point where the notebook is open, and its kernel answers."""
        form = f"{self.hub.url}/hub/login"
        self.request("GET", form)
        typed = {"username": self.login, "password": self.password}
        page = self.request("POST", form, data=typed | {"_xsrf": self.web.cookies["_xsrf"]})
        deadline = time.monotonic() + PATIENCE
        while "/spawn-pending/" in page.url and time.monotonic() < deadline:
            time.sleep(1)
            page = self.request("GET", page.url)
        token = re.search(r'"token": "(\w+)"', page.text)[1]
        self.web.headers["Authorization"] = authorization = f"token {token}"
        self.notebook = self.request("GET", f"{self.server}/api/contents/{LECTURE}").json()
        session = {"path": LECTURE, "type": "notebook", "kernel": {"name": "python3"}}
        kernel = self.request("POST", f"{self.server}/api/sessions", json=session).json()["kernel"]
        self.socket = websocket.create_connection(
            f"ws{self.server.removeprefix('http')}/api/kernels/{kernel['id']}/channels",
            header={"Authorization": authorization},
            timeout=PATIENCE,
            http_no_proxy=["127.0.0.1"],
            skip_utf8_validation=True,  # in Python, it would cost more than the kernel's drawing
        )
        Thread(target=self.listen, daemon=True).start()
        self.execute([""])

    def listen(self) -> None:
        """All the time, since the server hangs up on one who does not answer its pings."""
        try:
            while True:
                self.inbox.put(self.socket.recv_data())
        except (websocket.WebSocketException, OSError):
            self.inbox.put((websocket.ABNF.OPCODE_CLOSE, b""))

    def send(self, kind: str, content: dict[str, Any]) -> str:
        message = self.session.msg(kind, content) | {"channel": "shell"}
        self.socket.send(json.dumps(message, default=json_default))
        return message["msg_id"]

    def hear(self) -> dict[str, Any]:
        kind, raw = self.inbox.get(timeout=PATIENCE)
        if kind == websocket.ABNF.OPCODE_CLOSE:
            raise ConnectionError(f"{self.login}'s server has hung up.")
        is_binary = kind == websocket.ABNF.OPCODE_BINARY
        message = deserialize_binary_message(raw) if is_binary else json.loads(raw)
        content = message["content"]
        state = content.get("data", {}).get("state", {})
        if "spec" in state or content.get("comm_id") in self.panels:
            self.panels.setdefault(content["comm_id"], {}).update(state)
        if problem := content.get("traceback") or state.get("about", {}).get("error"):
            raise RuntimeError(f"{self.login}: {problem}")
        return message

    def execute(self, sources: list[str]) -> None:
        sent = [self.send("execute_request", {"code": code, "silent": False}) for code in sources]
        while True:
            message = self.hear()
            is_idle = message["content"].get("execution_state") == "idle"
            if is_idle and message["parent_header"].get("msg_id") == sent[-1]:
                return

    def run_all(self) -> None:
        """To the last cell's end, and the end of any training that an explorer does."""
        cells = self.notebook["content"]["cells"]
        self.execute([cell["source"] for cell in cells if cell["cell_type"] == "code"])
        while not all(panel["about"]["resting"] for panel in self.panels.values()):
            self.hear()

    def drag(self) -> None:
        comm, panel = next(iter(self.panels.items()))
        slider = next(c for c in panel["spec"]["controls"] if c["kind"] == "slider" and c["ahead"])
        stops = [stop for stop in slider["stops"] if stop != slider["value"]]
        for move in range(1, MOVES + 1):
            changes = {slider["name"]: stops[move % len(stops)]}
            content = {"view": "benchmark", "move": move, "changes": changes, "drawn": False}
            start = time.perf_counter()
            self.send(
                "comm_msg", {"comm_id": comm, "data": {"method": "custom", "content": content}}
            )
            while not (self.hear()["buffers"] and panel["about"]["heard"].get("benchmark") == move):
                pass
            self.waits.append(time.perf_counter() - start)

    def cpu(self) -> float:
        return sum(sum(process.cpu_times()[:4]) for process in processes_of(self.login))

    def memory(self) -> dict[str, float]:
        found = dict.fromkeys(["Server, PSS", "Kernel, PSS", "Both, PSS", "Both, RSS"], 0.0)
        for process in processes_of(self.login):
            used = process.memory_full_info()
            part = "Kernel" if "ipykernel_launcher" in process.cmdline() else "Server"
            found[f"{part}, PSS"] += used.pss / MEGABYTE
            found["Both, PSS"] += used.pss / MEGABYTE
            found["Both, RSS"] += used.rss / MEGABYTE
        return found


def lesson(hub: Trial, passwords: dict[str, str]) -> dict[str, list[float]]:
    """Each figure, for each student."""

    def timed(stage: Callable[[Student], None], student: Student) -> tuple[float, float]:
        used, start = student.cpu(), time.perf_counter()
        stage(student)
        return time.perf_counter() - start, student.cpu() - used

    figures: dict[str, list[float]] = {}
    with hub.running():
        students = [Student(hub, *account) for account in passwords.items()]
        stages = {"First login": Student.log_in, "Run All": Student.run_all, "Drag": Student.drag}
        with ThreadPoolExecutor(len(students)) as pool:
            for name, stage in stages.items():
                clock, cpu = zip(*pool.map(timed, [stage] * len(students), students), strict=True)
                figures |= {f"{name} (s)": list(clock), f"{name}, CPU (s)": list(cpu)}
        figures["A move to its picture (ms)"] = [1000 * median(s.waits) for s in students]
        for student in students:
            for name, megabytes in student.memory().items():
                figures.setdefault(f"{name} (MB)", []).append(megabytes)
        family = [hub.process, *hub.process.children()]
        shared = sum(p.memory_full_info().pss for p in family if p.uids().real == 0)
        figures["Hub, proxy and culler, PSS (MB)"] = [shared / MEGABYTE]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--students", type=int, default=20)
    count = parser.parse_args().students
    if count < 1:
        parser.error("--students must be 1 or more")
    with trial() as hub:
        first, *others = hub.enrol([hub.login(str(n)) for n in range(count + 1)]).items()
        alone, together = lesson(hub, dict([first])), lesson(hub, dict(others))
    print(f"{psutil.cpu_count()} cores, {psutil.virtual_memory().total / 1e9:.0f} GB\n")
    print(f"| | Alone | Median of {count} | Worst of {count} | Median / alone |")
    print("|---|---|---|---|---|")
    for name, (one,) in alone.items():
        middle, worst = median(together[name]), max(together[name])
        print(f"| {name} | {one:.1f} | {middle:.1f} | {worst:.1f} | {middle / one:.2f} |")


if __name__ == "__main__":
    main()
