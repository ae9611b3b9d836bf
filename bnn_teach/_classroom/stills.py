"""A Jupyter server extension: a saved explorer reopens as its picture, and not as an error.

JupyterLab shows "model not found" for a widget that its kernel no longer has, unless the notebook
holds a state for it. So each save stores one: an HTML widget with the still. While the kernel
lives, its own widget takes precedence.
"""

import html
import warnings
from typing import Any

VIEW = "application/vnd.jupyter.widget-view+json"
_STATE = "application/vnd.jupyter.widget-state+json"
_MARK = "bnn-asleep"


def is_explorer(output: dict[str, Any]) -> bool:
    data = output.get("data", {})
    return "image/png" in data and "".join(data.get("text/plain", "")).startswith("Explorer(")


def store_stills(model: dict[str, Any], **_: Any) -> None:
    """The pre-save hook. It leaves the cells, and the states of other widgets, as they are."""
    if model.get("type") != "notebook":
        return
    notebook = model["content"]
    outputs = [output for cell in notebook["cells"] for output in cell.get("outputs", [])]
    shown = [output["data"] for output in outputs if _has_a_still(output)]
    widgets = notebook["metadata"].get("widgets", {})
    before = widgets.get(_STATE, {}).get("state", {})
    states = {k: v for k, v in before.items() if v["state"].get("_dom_classes") != [_MARK]}
    states |= {data[VIEW]["model_id"]: _asleep(data) for data in shown}
    if states != before:
        widgets[_STATE] = {"version_major": 2, "version_minor": 0, "state": states}
        notebook["metadata"]["widgets"] = widgets
        if not states and len(widgets) == 1:
            del notebook["metadata"]["widgets"]


def _has_a_still(output: dict[str, Any]) -> bool:
    """Whether it is a widget that shows an explorer, or a box of them."""
    is_box = output.get("metadata", {}).get("image/png", {}).get("explorers")
    return bool(is_explorer(output) or is_box) and VIEW in output["data"]


def _asleep(data: dict[str, Any]) -> dict[str, Any]:
    picture, words = (html.escape("".join(data[kind])) for kind in ("image/png", "text/plain"))
    value = (
        f'<img src="data:image/png;base64,{picture}" alt="{words}" style="width: 900px; '
        'max-width: 100%"><p style="font-size: 15px">This is a saved picture. To get its controls '
        "back, choose <b>Run ▸ Run All Cells</b>.</p>"
    )
    return {
        "model_module": "@jupyter-widgets/controls",
        "model_module_version": "2.0.0",
        "model_name": "HTMLModel",
        "state": {"_dom_classes": [_MARK], "value": value},
    }


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _link_jupyter_server_extension(server: Any) -> None:
    """As a setting, the hook reaches every contents manager, whoever makes it and whenever."""
    # Jupyter checks the setting twice, and would warn that our hook replaces itself.
    warnings.filterwarnings("ignore", r".*\(store_stills\) with a new one \(store_stills\)")
    server.config.ContentsManager.setdefault("pre_save_hook", store_stills)


def _load_jupyter_server_extension(server: Any) -> None:
    """A hook of the user's takes that setting, so ours also runs after any others.

    It waits for the server to start, since a later extension may replace the manager.
    """
    server.io_loop.add_callback(
        lambda: server.contents_manager.register_pre_save_hook(store_stills)
    )
