"""A service of the hub, which sees to two things that neither Linux nor JupyterHub does unasked.

A student whose processes hold too much memory between them loses the largest. And a session
ends with the password or the account that opened it.
"""

import json
import os
import pwd
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil
import requests
from accounts import LECTURERS, members

from bnn_teach._files import digest, write

MOST_BYTES = 3_000_000_000  # for each student
SEEN = Path("bnn-hub-accounts.json")  # beside the hub's database, and so it outlasts a restart


def limit_memory() -> None:
    logins, found = members(), defaultdict(dict)
    owners = {user.pw_uid for user in pwd.getpwall() if user.pw_name in logins}
    for process in psutil.process_iter(["uids", "memory_info"]):
        if (memory := process.info["memory_info"]) and process.info["uids"].real in owners:
            found[process.info["uids"].real][process] = memory.rss
    for sizes in found.values():
        while sum(sizes.values()) > MOST_BYTES:
            sizes.pop(largest := max(sizes, key=sizes.get))
            with suppress(psutil.NoSuchProcess):
                largest.kill()


def end_sessions() -> None:
    """To forget a user stops their server, and voids their cookies and tokens. Their files stay."""
    lines, lecturers = Path("/etc/shadow").read_text("utf-8").split(), members(LECTURERS)
    shadow = dict(line.split(":")[:2] for line in lines)
    now = {login: digest([shadow.get(login), login in lecturers]) for login in members()}
    seen = json.loads(SEEN.read_bytes()) if SEEN.exists() else {}
    for login in (login for login in seen if seen[login] != now.get(login)):
        address = f"{os.environ['JUPYTERHUB_API_URL']}/users/{login}"
        token = {"Authorization": f"token {os.environ['JUPYTERHUB_API_TOKEN']}"}
        if requests.delete(address, headers=token, timeout=60).status_code not in (204, 404):
            now[login] = seen[login]  # Its server is starting or stopping, so ask again.
    if now != seen:
        write(SEEN, json.dumps(now))


if __name__ == "__main__":
    os.umask(0o077)
    while True:
        limit_memory()
        with suppress(requests.RequestException):  # The hub may be starting.
            end_sessions()
        time.sleep(1)
