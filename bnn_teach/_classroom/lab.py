"""Open a copy of the course in this environment's JupyterLab."""

import json
import os
import shutil
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ipykernel.kernelspec import write_kernel_spec
from jupyter_server.serverapp import ServerApp
from jupyterlab.labapp import LabApp

from bnn_teach._classroom.course import first_page


def split_arguments(words: Sequence[str]) -> tuple[Path | None, list[str]]:
    """Tell DIR from JupyterLab's flags: in `--port 9999 --no-browser mine` it is `mine`."""
    switches = {
        name
        for names in [*ServerApp().flags, *LabApp.flags]
        for name in ([names] if isinstance(names, str) else names)
    }
    folders: list[str] = []
    flags: list[str] = []
    value_is_next = False
    for word in words:
        if word.partition("=")[0] in ("--notebook-dir", "--ServerApp.root_dir"):
            raise ValueError(f"Leave out {word}, and give the folder as in `bnn-teach lab DIR`.")
        if word.startswith("-"):
            flags.append(word)
            value_is_next = "=" not in word and word.lstrip("-") not in switches
        else:
            (flags if value_is_next else folders).append(word)
            value_is_next = False
    if len(folders) > 1:
        raise ValueError(
            f"Give one folder, not {len(folders)}: {', '.join(folders)}. "
            "Put quotes round a path with spaces."
        )
    return (Path(folders[0]) if folders else None), flags


def serve(folder: Path, flags: Sequence[str]) -> None:
    """Run JupyterLab until it is stopped. It runs in this process, so it cannot be orphaned."""
    with tempfile.TemporaryDirectory(prefix="bnn-teach-") as scratch:
        # Found before the user's own `python3` kernel, which may belong to another environment.
        write_kernel_spec(Path(scratch, "kernels", "python3"))
        _write_settings(Path(scratch), folder)
        # The wheel installs these too, but an editable install's copy may be out of date.
        kit, extensions = Path(__file__).parent, Path(scratch, "jupyter_server_config.d")
        shutil.copytree(kit / "slides", Path(scratch, "labextensions", "bnn-teach"))
        extensions.mkdir()
        shutil.copyfile(kit / "extensions.json", extensions / "bnn_teach.json")
        _put_first("JUPYTER_PATH", scratch)
        _put_first("JUPYTER_CONFIG_PATH", scratch)
        # So that `!bnn-teach check` works in a cell though the environment was never activated.
        _put_first("PATH", sysconfig.get_path("scripts"))
        os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")  # Our ipywidgets, not an older one.
        # As a flag, the folder overrules any that the user's own Jupyter settings name.
        server = LabApp.initialize_server(argv=[f"--ServerApp.root_dir={folder}", *flags])
        os.chdir(folder)  # A new terminal starts here. Paths among the flags have been read.
        server.start()


def _write_settings(config: Path, folder: Path) -> None:
    """Settings in files, unlike flags, give way to whatever the user adds on the command line."""
    settings: dict[str, Any] = {
        "jupyter_lab_config.json": {
            # answer_yes: one Ctrl-C stops the server, as it does on Windows.
            "ServerApp": {"answer_yes": True},
            "LabApp": {"default_url": first_page(folder)},
        },
        # No pop-up about Jupyter's news in front of the class.
        "labconfig/default_setting_overrides.json": {
            "@jupyterlab/apputils-extension:notification": {"fetchNews": "false"}
        },
    }
    if os.name != "nt":  # Started without a terminal, Jupyter's login shell would reset PATH.
        shell = {"shell_command": [os.environ.get("SHELL") or shutil.which("bash") or "sh"]}
        settings["jupyter_lab_config.json"]["ServerApp"]["terminado_settings"] = shell
    for name, content in settings.items():
        (config / name).parent.mkdir(exist_ok=True)
        (config / name).write_text(json.dumps(content), encoding="utf-8")


def _put_first(variable: str, folder: str) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [folder, os.environ.get(variable)]))
