"""The image plugins in templates/, which must be installed."""

import numpy as np
import pytest

import sparsefeat as sf
from sparsefeat.templates.registry import lookup

pytest.importorskip("skimage")

from skimage.filters import gabor
from skimage.io import imsave

RANDOM = np.random.default_rng(0)
IMAGES = [RANDOM.integers(0, 256, shape, np.uint8) for shape in [(12, 9, 3), (9, 9), (3, 2, 4)]]


def compute_frames(plugin, cell, **options):
    return lookup(plugin).function(cell, **options)


def test_patches_with_their_position():
    image = np.arange(9).reshape(3, 3) / 10
    found = compute_frames("image.patches", image, size=2, position=2)
    assert np.allclose(found[[0, 1]], [[0, 0.1, 0.3, 0.4, 0, 0], [0.1, 0.2, 0.4, 0.5, 0, 2]])


def test_colours_from_arrays_lists_and_files(tmp_path):
    red_and_clear = np.array([[[255, 0, 0, 255], [0, 0, 0, 0]]], np.uint8)
    path = tmp_path / "image.png"
    imsave(path, red_and_clear, check_contrast=False)
    for image in (
        red_and_clear,
        red_and_clear.tolist(),
        red_and_clear / 255,
        path,
        path.read_bytes(),
    ):
        assert compute_frames("image.pixels", image).tolist() == [[1, 0, 0], [1, 1, 1]]
        assert np.allclose(
            compute_frames("image.lab", image) * 100, [[53.2, 80.1, 67.2], [100, 0, 0]], atol=0.1
        )


@pytest.mark.parametrize(
    "plugin, options",
    [("image.texture", {"frequencies": [0.25]}), ("image.edges", {"orientations": 4})],
)
def test_stripes_light_up_their_orientation(plugin, options):
    stripes = np.tile([0.0, 0, 1, 1], (24, 6))
    for image, orientation in ((stripes, 0), (stripes.T, 2)):
        assert (
            compute_frames(plugin, image, **options).reshape(-1, 4).mean(axis=0).argmax()
            == orientation
        )


def test_texture_matches_scikit_image():
    image = np.random.default_rng(1).random((40, 30))
    expected = np.hypot(*gabor(image - image.mean(), 0.25, np.pi / 4))
    found = compute_frames("image.texture", image, frequencies=[0.25], step=1)
    assert np.allclose(found[:, 1], expected.ravel(), atol=1e-6)


@pytest.mark.parametrize("plugin", ["pixels", "lab", "patches", "texture", "edges"])
def test_image_plugins_keep_the_contracts(plugin):
    sf.check_template(sf.VQ(lookup(f"image.{plugin}"), k=3), {"image": IMAGES}, workers=False)
