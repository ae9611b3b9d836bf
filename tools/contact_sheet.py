"""Picture an explorer at its defaults, and with each control at its ends.

python tools/contact_sheet.py adam_descent notebooks/lectures/13_*.ipynb --out sheets
"""

import argparse
import ast
import time
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
from PIL import Image

from bnn_teach import explorers
from bnn_teach.explorers.frame.scene import jpeg
from bnn_teach.explorers.frame.stage import DRAFT
from bnn_teach.explorers.frame.still import still


def built_in(lecture: Path) -> Iterator[explorers.Explorer]:
    """Run a lecture's cells, and yield each explorer that one of them ends in."""
    names: dict = {"__name__": __name__}
    for cell in nbformat.read(lecture, as_version=4).cells:
        if cell.cell_type == "code":
            *first, last = ast.parse(cell.source.replace("plt.show()", "pass")).body
            shown = last.value if isinstance(last, ast.Expr) else None
            exec(compile(ast.Module(first if shown else [*first, last], []), "cell", "exec"), names)
            value = shown and eval(ast.unparse(shown), names)
            plt.close("all")
            if isinstance(value, explorers.Explorer):
                yield value


def variations(explorer: explorers.Explorer) -> list[dict]:
    """The defaults, then one control moved at a time."""
    found: list[dict] = [{}]
    for control in explorer._scene.controls.values():
        stops = control.stops
        if isinstance(control, explorers.Slider):
            stops = (stops[0], stops[-1])
        found += [{control.name: stop} for stop in stops if stop != control.value]
    return found


def contact_sheet(explorer: explorers.Explorer) -> Image.Image:
    scene, pictures = explorer._scene, []
    for values in variations(explorer):
        start = time.process_time()
        scene.move(scene.defaults | values)
        jpeg(scene.picture(DRAFT))
        report = f"first frame {1000 * (time.process_time() - start):4.0f} ms"
        if scene.advance().trains:
            report += f", finished in {time.process_time() - start:.1f} s"
        print(f"  {report}  {values or 'defaults'}")
        pictures.append(still(scene, DRAFT))
    width, height = pictures[0].width + 10, max(picture.height for picture in pictures) + 10
    sheet = Image.new("RGB", (2 * width, -(-len(pictures) // 2) * height), "#666666")
    for index, picture in enumerate(pictures):
        sheet.paste(picture, (index % 2 * width + 5, index // 2 * height + 5))
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="+", metavar="EXPLORER or LECTURE")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the PNG files")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in map(Path, arguments.names):
        found = built_in(name) if name.suffix else [getattr(explorers, name.name)()]
        for number, explorer in enumerate(found, start=1):
            path = arguments.out / f"{name.stem}_{number}.png"
            print(f"{path} (times are CPU times)")
            contact_sheet(explorer).save(path)


if __name__ == "__main__":
    main()
