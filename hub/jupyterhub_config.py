"""A JupyterHub for one class, on one Linux machine. docs/hub.md says how to run it."""

import os
import stat
import sys
from pathlib import Path

from jupyterhub.spawner import LocalProcessSpawner

from bnn_teach._classroom import course
from bnn_teach._files import shipped_notebooks

sys.path.insert(0, str(HERE := Path(__file__).resolve().parent))
from accounts import GROUP, LECTURERS, members

OWN_COURSE = Path("/srv/bnn-course")  # if there is no such folder, students get the shipped course
IDLE_SECONDS = 7200  # longer than a class

# This runs as the student. The server starts even if the course cannot be brought up to date.
# The log keeps the student's processes off root's terminal. A socket's path has to be short.
# The limits are 2 GB for a process, 512 threads in all, and 1 GB for a file; guard.py adds a total.
# With -I, Python ignores the student's own packages. Their kernels still find them.
START = """
umask 077
ulimit -d 2000000 -u 512 -f 1000000 -c 0
echo 500 >/proc/self/oom_score_adj
exec </dev/null >~/.bnn-hub.log 2>&1
export JUPYTER_RUNTIME_DIR=~/.jupyter-run
python -I -m bnn_teach init ~/bnn-course ${OWN_COURSE:+--from "$OWN_COURSE"}
mkdir -p ~/bnn-course && cd ~/bnn-course
exec nice -n 5 python -I -m jupyterhub.singleuser "$@"
"""

repository = HERE.parent
if all(folder.stat().st_mode & stat.S_IXOTH for folder in (repository, *repository.parents)):
    sys.exit(f"Students could read the masters in {repository}. Run `chmod 700` on that folder.")


def choose_course(spawner) -> None:
    """At each start of a student's server, so that a new course needs no restart of the hub."""
    own = OWN_COURSE.exists()
    spawner.environment = spawner.environment | {"OWN_COURSE": str(OWN_COURSE) if own else ""}
    spawner.default_url = course.first_page(OWN_COURSE if own else shipped_notebooks())


def note_lecturer(authenticator, handler, login: dict) -> dict:
    return login | {"groups": ["lecturers"] if login["name"] in members(LECTURERS) else []}


class StudentSpawner(LocalProcessSpawner):
    async def stop(self, now: bool = False) -> None:
        """Begin with SIGTERM, on which a server shuts down its kernels and what they started.

        The default is SIGINT, on which a server that has no terminal exits and leaves them.
        """
        await super().stop(now=True)


# So that the hub finds its proxy, and students find `bnn-teach`, with nothing activated.
os.environ["PATH"] = f"{sys.prefix}/bin:/usr/local/bin:/usr/bin:/bin"

c = get_config()  # noqa: F821
c.JupyterHub.bind_url = "http://127.0.0.1:8000"  # Open it to the network only with HTTPS.
c.JupyterHub.authenticator_class = "pam"
c.PAMAuthenticator.allowed_groups = {GROUP}
c.Authenticator.delete_invalid_users = True
c.Authenticator.manage_groups, c.Authenticator.post_auth_hook = True, note_lecturer

c.JupyterHub.spawner_class = StudentSpawner
c.LocalProcessSpawner.term_timeout = 30  # A server gives a busy kernel 5 seconds, then kills it.
c.Spawner.pre_spawn_hook = choose_course
c.Spawner.cmd = ["bash", "-c", START, "start"]
c.Spawner.disable_user_config = True
c.Spawner.args = [
    f"--MappingKernelManager.cull_idle_timeout={IDLE_SECONDS}",
    "--MappingKernelManager.cull_interval=60",
    "--MappingKernelManager.cull_connected=True",  # An open tab keeps its server, but no kernel.
    "--KernelManager.transport=ipc",  # On a port, any user could listen to a kernel's output.
    "--LabApp.extension_manager=readonly",
    "--LanguageServerManager.autodetect=False",  # It would run npm at each start.
    "--ServerApp.terminado_settings={'shell_command': ['bash']}",  # A login shell resets PATH.
]
c.Spawner.environment = {f"{blas}_NUM_THREADS": "1" for blas in ("OMP", "OPENBLAS", "MKL")}
c.Spawner.http_timeout = 300  # A whole class may log in within a minute.

culler = [sys.executable, "-m", "jupyterhub_idle_culler", f"--timeout={IDLE_SECONDS}"]
c.JupyterHub.services = [
    {"name": "culler", "command": [*culler, "--cull-every=60"]},
    {"name": "guard", "command": [sys.executable, str(HERE / "guard.py")]},
]
# A lecturer can start and stop a server, but not open it: its pages may run a student's scripts.
watch = ["list:users", "read:users:activity", "read:servers", "delete:servers"]
c.JupyterHub.load_roles = [
    {"name": "culler", "services": ["culler"], "scopes": watch},
    {"name": "guard", "services": ["guard"], "scopes": ["delete:users"]},
    {"name": "lecturer", "groups": ["lecturers"], "scopes": [*watch, "servers", "admin-ui"]},
]
