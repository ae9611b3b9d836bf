"""Explorers' pictures are stored, though another extension has taken over saving."""

import json
import urllib.request

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

pytest.importorskip("playwright", reason="tools.classroom needs Playwright")
from bnn_teach._classroom.stills import VIEW
from tools import classroom

pytestmark = pytest.mark.platforms
PICTURE = "UElDVFVSRQ=="
SIGN = """
def sign(model, **_):
    if model["type"] == "notebook":
        model["content"]["metadata"]["signed"] = True
c.FileContentsManager.pre_save_hook = sign
"""
SETTINGS = {
    "jupytext": "",
    "jupytext and a hook": SIGN,
    "jupyter-fs": """
c.ServerApp.contents_manager_class = "jupyterfs.metamanager.MetaManager"
c.ServerApp.jpserver_extensions = {"jupyterlab_jupytext": False}
""",
}


def save(server, name, model_id, **metadata):
    data = {VIEW: {"model_id": model_id}, "image/png": PICTURE, "text/plain": "Explorer()"}
    cell = new_code_cell("explorer", outputs=[new_output("display_data", data)])
    model = {"type": "notebook", "content": new_notebook(cells=[cell], metadata=metadata)}
    request = urllib.request.Request(
        f"{server.url}/api/contents/{name}?token={classroom.TOKEN}",
        json.dumps(model).encode(),
        method="PUT",
    )
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


def stills(metadata):
    states = metadata["widgets"]["application/vnd.jupyter.widget-state+json"]["state"]
    return [model_id for model_id, state in states.items() if PICTURE in state["state"]["value"]]


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_save_stores_the_picture(machine, setting):
    pc = machine("managers")
    (pc.folder / "course").mkdir()
    (pc.folder / "settings.py").write_text(SETTINGS[setting], encoding="utf-8")
    command = [*pc.python, "-m", "jupyter_server", pc.folder / "course"]
    command += ["--config", pc.folder / "settings.py"]
    with classroom.serve(pc.folder, command, pc.variables) as server:
        save(server, "plain.ipynb", "one")
        stored = nbformat.read(server.folder / "plain.ipynb", as_version=4).metadata
        assert stills(stored) == ["one"]
        assert stored.get("signed", False) == ("hook" in setting)
        if "jupytext" not in setting:
            return
        metadata = {"jupytext": {"formats": "ipynb,md"}}
        for name, model_id in [("paired.ipynb", "two"), ("paired.md", "three")]:
            save(server, name, model_id, **metadata)
            metadata = server.request(f"contents/{name}")["content"]["metadata"]
            assert stills(metadata) == [model_id]
            assert PICTURE not in (server.folder / "paired.md").read_text(encoding="utf-8")
