"""Images in IDX files, the format of MNIST, Fashion-MNIST, KMNIST and EMNIST."""

import gzip
import math
import os
import re
import struct
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from bnn_teach.datasets.dataset import Dataset

FILE_NAME = re.compile(
    r"(?:(?P<prefix>.+)[-_.])?(?P<part>train|t10k|test)[-_.](?P<kind>images|labels)"
    r"(?:[-_.]idx\d(?:[-_.]ubyte)?)?(?:\.gz)?",
    re.IGNORECASE,
)
USUAL_NAMES = {
    ("train", "images"): "train-images-idx3-ubyte",
    ("train", "labels"): "train-labels-idx1-ubyte",
    ("test", "images"): "t10k-images-idx3-ubyte",
    ("test", "labels"): "t10k-labels-idx1-ubyte",
}
Files = dict[tuple[str, str], Path]


def read_idx(
    folder: str | os.PathLike[str], *, prefix: str | None = None
) -> tuple[Dataset, Dataset]:
    """Read (train, test) from a folder of four IDX files, gzipped or not.

    `x` is float32 in [0, 1], with one flattened image in each row; `y` holds the labels.
    If the folder holds several sets, `prefix` picks one, such as "emnist-digits".
    """
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder. Give the folder of the IDX files.")
    prefix, files = _choose(_find(folder), prefix, folder)
    train, test = (
        read_pair(
            files[part, "images"],
            files[part, "labels"],
            name=f"{prefix or folder.resolve().name} {part}",
            transposed=prefix.startswith("emnist"),  # EMNIST stores images column by column.
        )
        for part in ("train", "test")
    )
    if train.x_names != test.x_names:
        raise ValueError(
            f"The training and test images in {folder} differ in size ({train.x.shape[1]} and "
            f"{test.x.shape[1]} pixels). Are the files from the same data set?"
        )
    classes = max(train.classes, test.classes, key=len)
    return replace(train, classes=classes), replace(test, classes=classes)


def read_pair(images_file: Path, labels_file: Path, name: str, transposed: bool = False) -> Dataset:
    """Read one file of images and the file of their labels."""
    labels = _read_array(labels_file, dimensions=1)
    images = _read_array(images_file, dimensions=3)
    if len(images) != len(labels):
        raise ValueError(
            f"{images_file} holds {len(images)} images, but {labels_file.name} holds "
            f"{len(labels)} labels. Are the files from the same data set?"
        )
    if transposed:
        images = images.swapaxes(1, 2)
    x = images.astype(np.float32, order="C").reshape(len(images), -1)
    x /= 255  # In place: a second copy would double the peak memory.
    return Dataset(
        name=name,
        x=x,
        y=labels.astype(np.int64),
        x_names=tuple(f"pixel {row},{column}" for row, column in np.ndindex(images.shape[1:])),
        x_units=("",) * x.shape[1],
        y_name="label",
        classes=tuple(str(label) for label in range(int(labels.max()) + 1)),
    )


def _find(folder: Path) -> dict[str, Files]:
    """Group the files by prefix. Unpackers and torchvision put them one folder down."""
    found: dict[str, Files] = {}
    for path in [*sorted(folder.glob("*")), *sorted(folder.glob("*/*"))]:
        match = FILE_NAME.fullmatch(path.name)
        if match is None or path.name.startswith(".") or not path.is_file():
            continue
        prefix = (match["prefix"] or "").lower()
        if not prefix and path.parent != folder and not FILE_NAME.fullmatch(path.parent.name):
            prefix = path.parent.name.lower()  # Never pair files from two sets' folders.
        part = "train" if match["part"].lower() == "train" else "test"
        found.setdefault(prefix, {}).setdefault((part, match["kind"].lower()), path)
    return found


def _choose(found: dict[str, Files], prefix: str | None, folder: Path) -> tuple[str, Files]:
    if not found:
        raise FileNotFoundError(
            f"{folder} holds no IDX files. Expected {', '.join(USUAL_NAMES.values())}, "
            "gzipped or not. If they came in a zip, unpack it first."
        )
    if prefix is None and len(found) == 1:
        prefix = next(iter(found))
    prefix = (prefix or "").lower().rstrip("-_.")
    if prefix not in found:
        raise ValueError(
            f"Choose one of the sets in {folder} with prefix=: {', '.join(map(repr, found))}."
        )
    missing = [name for key, name in USUAL_NAMES.items() if key not in found[prefix]]
    if missing:
        raise FileNotFoundError(f"{folder} lacks {', '.join(missing)}. All four files are needed.")
    return prefix, found[prefix]


def _read_array(path: Path, *, dimensions: int) -> np.ndarray:
    data = path.read_bytes()
    try:
        # Go by content, not by name: some browsers unpack a download and keep its ".gz".
        return _parse(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data, dimensions)
    except (EOFError, struct.error):
        problem = "is cut off"
    except (gzip.BadGzipFile, zlib.error):
        problem = "is damaged"
    except ValueError as error:
        problem = str(error)
    raise ValueError(f"{path} {problem}. Download it again, and check that it has its own name.")


def _parse(data: bytes, dimensions: int) -> np.ndarray:
    """An IDX file is two zeros, a type (8 for bytes), a count of sizes, the sizes, the values."""
    kinds = {0x801: "labels", 0x803: "images"}
    (magic,) = struct.unpack_from(">I", data)
    if magic not in kinds:
        raise ValueError("is not an IDX file of 8-bit images or labels")
    if magic != 0x800 + dimensions:
        raise ValueError(f"holds {kinds[magic]}, not {kinds[0x800 + dimensions]}")
    shape = struct.unpack_from(f">{dimensions}I", data, offset=4)
    size = math.prod(shape)
    if size == 0:
        raise ValueError(f"holds no {kinds[magic]}")
    values = np.frombuffer(data, dtype=np.uint8, offset=4 + 4 * dimensions)
    if len(values) < size:
        raise ValueError(f"is cut off: it has {len(values):,} of its {size:,} values")
    if len(values) > size:
        raise ValueError(f"holds more than the {size:,} values that its header announces")
    return values.reshape(shape)
