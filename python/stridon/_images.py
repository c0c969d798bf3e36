"""Image files as a network's input."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import stridon

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
MODES = {1: "L", 3: "RGB"}


def read_batch(
    paths: Sequence[Path], port: stridon.Port, options: argparse.Namespace
) -> NDArray[Any]:
    """One image for each path, in the port's shape and dtype."""
    shape = port.shape or ()
    channels_last = len(shape) == 4 and shape[1] not in MODES and shape[3] in MODES
    if len(shape) != 4 or not (channels_last or shape[1] in MODES):
        raise ValueError(f"the input {port} does not take images: give it a .npy file")
    height, width, channels = shape[1:] if channels_last else (*shape[2:], shape[1])
    assert isinstance(channels, int)
    width, height = (side if isinstance(side, int) else options.size for side in (width, height))
    batch = np.stack([_read(path, MODES[channels], width, height, options.crop) for path in paths])
    if port.dtype != "uint8":
        mean = options.mean or (IMAGENET_MEAN if channels == 3 else (0,))
        std = options.std or (IMAGENET_STD if channels == 3 else (1,))
        if {len(mean), len(std)} - {1, channels} or 0 in std:
            raise ValueError(f"--mean and --std need 1 or {channels} values, and no std may be 0")
        batch = ((batch / 255 - mean) / std).astype(port.dtype)
    return batch if channels_last else batch.transpose(0, 3, 1, 2)


def _read(path: Path, mode: str, width: int, height: int, crop: float) -> NDArray[np.uint8]:
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
    except Image.DecompressionBombError as error:
        raise ValueError(f"{path}: {error}") from None
    if image.mode.startswith("I;16"):  # Pillow would clip these to 8 bits.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    fitted = ImageOps.fit(image.convert(mode), (width, height), bleed=(1 - crop) / 2)
    return np.asarray(fitted).reshape(height, width, -1)
