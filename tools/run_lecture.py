"""Run lectures in place, and leave them as they are committed.

    python tools/run_lecture.py notebooks/lectures/01_why_be_bayesian.ipynb

Pictures stay, made small. Widgets, progress bars and timings go. Cells without slide metadata
get it. After an error, a warning or a path of this machine, the file is left as it was.
"""

import argparse
import base64
import io
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode
from PIL import Image

from bnn_teach.explorers.frame.explorer import FINISH_VARIABLE

WIDGET = "application/vnd.jupyter.widget-view+json"
METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
# tqdm redraws its line after a carriage return.
PROGRESS_BAR = re.compile(r"\r[^\r\n]*(?:it/s|s/it|step/s|s/step|%\|)[^\r\n]*\n?|\r *(?=\r|$)|\r")
# About what a slide holds, in lines of text.
SLIDE_LINES = 15
PICTURE_LINES = 11


def run(notebook: NotebookNode) -> None:
    with tempfile.TemporaryDirectory() as folder:  # so that a run leaves nothing behind
        client = NotebookClient(notebook, timeout=1800, kernel_name="python3", record_timing=False)
        client.execute(cwd=folder, env=os.environ | {FINISH_VARIABLE: "1"})


def tidy(notebook: NotebookNode) -> None:
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        kept = ("slideshow", "tags", "jupyter", "book")
        cell.metadata = nbformat.from_dict({k: v for k, v in cell.metadata.items() if k in kept})
        if cell.cell_type == "code":
            # A verdict on the reader's own machine must not come from ours.
            cell.outputs = [] if "check_setup()" in cell.source else tidy_outputs(cell.outputs)


def tidy_outputs(outputs: list[NotebookNode]) -> list[NotebookNode]:
    kept: list[NotebookNode] = []
    for output in outputs:
        if output.output_type == "stream":
            output.text = PROGRESS_BAR.sub("", output.text)
            if kept and kept[-1].get("name") == output.name:
                kept[-1].text += output.text
                continue
        elif "image/png" in output.get("data", {}):
            output.data.pop(WIDGET, None)
            output.data["image/png"] = shrink(output.data["image/png"])
            # With a width alone, a picture keeps its shape in a narrow window.
            output.metadata.get("image/png", {}).pop("height", None)
        elif WIDGET in output.get("data", {}) or output.get("data") == {"text/plain": ""}:
            continue
        kept.append(output)
    return [output for output in kept if output.get("text", "picture").strip()]


def shrink(encoded: str) -> str:
    """Store a picture with a palette, which takes about a third of the room."""
    picture = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB")
    buffer = io.BytesIO()
    palette = picture.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    palette.save(buffer, "PNG", optimize=True)
    return base64.b64encode(buffer.getvalue()).decode("ascii")


def faults(notebook: NotebookNode) -> list[str]:
    found = []
    places = (sys.prefix, str(Path.cwd()), str(Path.home()), tempfile.gettempdir())
    for number, cell in enumerate(notebook.cells, start=1):
        for output in cell.get("outputs", []):
            text = output.get("text") or output.get("data", {}).get("text/plain", "")
            if output.output_type == "error":
                found.append(f"cell {number} shows {output.ename}: {output.evalue}")
            elif output.get("name") == "stderr":
                found.append(f"cell {number} warns: {text}")
            elif any(place + os.sep in text for place in places):
                found.append(f"cell {number} shows a path of this machine: {text}")
            elif re.search(r" at 0x[0-9a-f]+|^Text\(", text):
                found.append(f"cell {number} shows {text[:60]}: end it with plt.show()")
    return found


def add_slides(notebook: NotebookNode) -> None:
    """A heading starts a slide; an explorer, or a cell that would not fit, starts a subslide."""
    used = 0
    for cell in notebook.cells:
        size = lines_of(cell)
        if cell.cell_type == "markdown" and re.match(r"#{1,3} ", cell.source):
            kind = "slide"
        else:
            kind = "subslide" if used + size > SLIDE_LINES else "-"
        kind = cell.metadata.setdefault("slideshow", {}).setdefault("slide_type", kind)
        if kind not in ("skip", "notes"):
            used = size if kind in ("slide", "subslide") else used + size


def lines_of(cell: NotebookNode) -> float:
    if cell.cell_type == "markdown":
        prose, equations = re.subn(r"\$\$.*?\$\$", "", cell.source, flags=re.DOTALL)
        paragraphs = re.split(r"\n\n+|\n(?=[-|] |\d\. )", prose)
        return sum(len(text) // 95 + 1.4 for text in paragraphs if text.strip()) + 2.2 * equations
    size = 0.7 * len(cell.source.splitlines()) + 1
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        text = output.get("text") or data.get("text/plain", "")
        if text.startswith("Explorer("):
            return SLIDE_LINES + 1
        size += PICTURE_LINES if "image/png" in data else 0.7 * len(text.splitlines())
    return size


def refresh(path: Path, *, new_slides: bool = False) -> list[str]:
    """Run one lecture and save it, or else return what is wrong with it."""
    notebook = nbformat.read(path, as_version=4)
    try:
        run(notebook)
    except CellExecutionError as error:
        return [str(error)]
    tidy(notebook)
    if found := faults(notebook):
        return found
    if new_slides:
        for cell in notebook.cells:
            if cell.metadata.get("slideshow", {}).get("slide_type") not in ("skip", "notes"):
                cell.metadata.pop("slideshow", None)
    add_slides(notebook)
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")
    return []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("lectures", nargs="+", type=Path)
    parser.add_argument("--new-slides", action="store_true", help="divide into slides afresh")
    arguments = parser.parse_args()
    failed = False
    for path in arguments.lectures:
        start = time.perf_counter()
        if found := refresh(path, new_slides=arguments.new_slides):
            failed = True
            print(f"{path} is unchanged:", *found, sep="\n", file=sys.stderr)
        else:
            print(f"{path}: {time.perf_counter() - start:.0f} s, {path.stat().st_size // 1000} kB")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
