"""Images as frames for VQ: one vector for each pixel or patch.

An image is a file's path or bytes, or an array of (rows, columns) or (rows, columns, channels).
Floats run from 0 to 1, uint16 to 65,535 and other integers to 255. `step` is the stride over
rows and columns. `position` appends where a frame lies, from 0 to that number: with 0 a cluster
says what is seen, and with more also where.
"""

import io
import os
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from skimage import color, feature, filters, util
from skimage.io import imread

import sparsefeat as sf


@sf.frames_plugin("image.pixels", field="image")
def pixels(image: Any, step: int = 1, position: float = 0.0) -> Any:
    """Each pixel's red, green and blue."""
    return _flatten_grid(_read_rgb(image), step, position)


@sf.frames_plugin("image.lab", field="image")
def lab_colours(image: Any, step: int = 1, position: float = 0.0) -> Any:
    """Each pixel's L*a*b* color over 100, where distance follows what people see."""
    return _flatten_grid(color.rgb2lab(_read_rgb(image)) / 100, step, position)


@sf.frames_plugin("image.patches", field="image")
def patches(image: Any, size: int = 4, step: int = 1, position: float = 0.0) -> Any:
    """The gray values of each square of `size` by `size` pixels."""
    gray = _pad_to_size(_read_gray(image), size)
    return _flatten_grid(sliding_window_view(gray, (size, size)), step, position)


@sf.frames_plugin("image.texture", field="image")
def texture(
    image: Any,
    frequencies: tuple[float, ...] = (0.1, 0.25),
    orientations: int = 4,
    step: int = 2,
    position: float = 0.0,
) -> Any:
    """How strongly Gabor filters of several frequencies and orientations respond at each pixel."""
    from scipy.signal import fftconvolve

    gray = _read_gray(image)
    responses = []
    for frequency, orientation in product(frequencies, range(orientations)):
        # filters.gabor is incorrect if the kernel is several times wider than the image.
        kernel = filters.gabor_kernel(frequency, np.pi * orientation / orientations)
        margins = [(size // 2, size // 2) for size in kernel.shape]
        padded = np.pad(gray - gray.mean(), margins, mode="symmetric")
        responses.append(np.abs(fftconvolve(padded, kernel, mode="valid")))
    return _flatten_grid(np.stack(responses, axis=-1), step, position)


@sf.frames_plugin("image.edges", field="image")
def edge_orientations(
    image: Any, cell: int = 4, orientations: int = 8, step: int = 1, position: float = 0.0
) -> Any:
    """Histograms of edge orientations in each 2 by 2 cells of `cell` pixels, contrast aside."""
    gray = _pad_to_size(_read_gray(image), 2 * cell)
    blocks = feature.hog(gray, orientations, (cell, cell), (2, 2), feature_vector=False)
    return _flatten_grid(blocks, step, position)


def _flatten_grid(grid: Any, step: int, position: float) -> Any:
    """Return a (rows, columns, ...) grid as one frame for each position."""
    rows, columns = (np.linspace(0, position, size)[::step] for size in grid.shape[:2])
    frames = grid[::step, ::step].reshape(rows.size * columns.size, -1)
    if position:
        frames = np.column_stack([frames, rows.repeat(columns.size), np.tile(columns, rows.size)])
    return frames.astype(np.float32)


def _read_image(image: Any) -> Any:
    """Return floats as (rows, columns) or as (rows, columns, 3)."""
    if isinstance(image, str | os.PathLike):
        # Given a string, imread would also fetch a URL that a record names.
        with open(image, "rb") as file:
            image = file.read()
    array = imread(io.BytesIO(image)) if isinstance(image, bytes) else np.asarray(image)
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] > 4):
        raise ValueError(f"an image has rows, columns and up to 4 channels, got {array.shape}")
    is_8_bit = array.dtype.kind in "iu" and array.dtype != np.uint16
    array = array / 255 if is_8_bit else util.img_as_float(array)
    if array.ndim == 3 and array.shape[2] % 2 == 0:
        opacity = array[..., -1:]
        array = array[..., :-1] * opacity + (1 - opacity)
    return array[..., 0] if array.shape[2:] == (1,) else array


def _read_rgb(image: Any) -> Any:
    array = _read_image(image)
    return color.gray2rgb(array) if array.ndim == 2 else array


def _read_gray(image: Any) -> Any:
    array = _read_image(image)
    return array if array.ndim == 2 else color.rgb2gray(array)


def _pad_to_size(gray: Any, size: int) -> Any:
    padding = [(0, max(0, size - length)) for length in gray.shape]
    return gray if min(gray.shape) >= size else np.pad(gray, padding, mode="edge")
