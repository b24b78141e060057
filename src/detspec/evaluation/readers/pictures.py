"""Label PNGs, COCO's panoptic files, and the sizes of images."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct, structs
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngImageFile

from detspec.evaluation.outcome import some_of
from detspec.evaluation.readers import common
from detspec.evaluation.readers.coco import AnyId
from detspec.evaluation.readers.common import Id, plain_id
from detspec.evaluation.readers.documents import read_json
from detspec.implementations._arrays import Array
from detspec.spec.core.errors import UsageError

type _Flag = bool | Annotated[int, Meta(ge=0, le=1)]
_TURNED_ON_ITS_SIDE = 5, 6, 7, 8


class _Segment(Struct):
    id: int
    category_id: int
    iscrowd: _Flag | None = None


class PanopticImage(Struct):
    image_id: AnyId
    file_name: str
    segments_info: list[_Segment]


class PanopticCategory(Struct):
    id: int
    isthing: _Flag
    name: AnyId | None = None


class _PanopticResults(Struct):
    annotations: list[PanopticImage]


class _PanopticTruth(_PanopticResults):
    categories: list[PanopticCategory]


@contextmanager
def _opened(path: Path, opener: Callable[[Path], Image.Image]) -> Iterator[Image.Image]:
    try:
        with opener(path) as image:
            if image.height * image.width > common.MOST_PIXELS:
                raise ValueError(f"it is over the limit of {common.MOST_PIXELS:,} pixels")
            yield image
    except Exception as error:  # Pillow lets through whatever its parsers run into
        raise UsageError(f"{path} cannot be read: {error}.") from None


def image_sizes(folder: Path) -> dict[str, tuple[float, float]]:
    """By stem, each image's height and width as it is shown."""
    sizes: dict[str, tuple[float, float]] = {}
    for name, path in common.files_in(folder, common.IMAGE_SUFFIXES).items():
        with _opened(path, Image.open) as image:
            # Looking for a PNG's orientation would decode it.
            exif = image.getexif() if "exif" in image.info else {}
            turned = exif.get(ExifTags.Base.Orientation) in _TURNED_ON_ITS_SIDE
            sizes[name] = image.size if turned else (image.height, image.width)
    if not sizes:
        raise UsageError(f"{folder} holds no images.")
    return sizes


def read_label_map(path: Path) -> Array:
    """Grey levels, or the indices of a palette."""
    with _opened(path, PngImageFile) as image:
        pixels = np.asarray(image)
    if pixels.ndim == 2:
        return pixels.astype(np.uint8) if pixels.dtype == bool else pixels
    if pixels.shape[2] > 2 and (pixels[..., 1:3] != pixels[..., :1]).any():
        raise UsageError(
            f"{path} holds colours. Save the class numbers, as grey or with a palette."
        )
    return np.ascontiguousarray(pixels[..., 0])


def read_panoptic_truth(path: Path) -> tuple[dict[Id, PanopticImage], list[PanopticCategory]]:
    document = read_json(path, _PanopticTruth)
    return _by_image(path, document.annotations), document.categories


def read_panoptic_results(path: Path) -> dict[Id, PanopticImage]:
    document = read_json(path, _PanopticResults | list[PanopticImage])
    return _by_image(path, getattr(document, "annotations", document))


def _by_image(path: Path, annotations: list[PanopticImage]) -> dict[Id, PanopticImage]:
    images: dict[Id, PanopticImage] = {}
    for index, one in enumerate(annotations):
        if images.setdefault(plain_id(one.image_id), one) is not one:
            raise UsageError(f"{path}, annotations[{index}]: image {one.image_id!r} comes twice.")
    return images


def read_segments(path: Path, annotation: PanopticImage) -> dict[str, Any]:
    """The image as `Evaluator` takes it. The PNGs of NAME.json are in the folder NAME."""
    with _opened(path.with_suffix("") / annotation.file_name, PngImageFile) as image:
        if image.mode not in ("RGB", "RGBA", "P"):
            raise ValueError(f"its mode is {image.mode}, but segment ids are stored as colours")
        pixels = np.asarray(image.convert("RGBA"))
    ids = pixels.view("<i4")[..., 0] & 0xFFFFFF  # R + 256 G + 256^2 B
    return {"segmentation": ids, "segments_info": [*map(structs.asdict, annotation.segments_info)]}


def check_same_images(
    truth: Path, true: Mapping[Any, Any], predictions: Path, predicted: Mapping[Any, Any]
) -> None:
    if not true:
        raise UsageError(f"{truth} holds no label maps.")
    if unknown := [key for key in predicted if key not in true]:
        raise UsageError(
            f"{predictions} has images that are unknown to {truth}: {some_of(unknown)}."
        )
    if missing := [key for key in true if key not in predicted]:
        raise UsageError(f"{predictions} lacks images of {truth}: {some_of(missing)}.")
