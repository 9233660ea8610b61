"""From files and arrays, as people save them, to a run's split images."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from baselines import UsageError
from baselines.distaug.augmentations import Augmentations
from baselines.distaug.coding import Coding
from baselines.distaug.dataset import Dataset
from baselines.distaug.reading import Source, read_sources
from baselines.kit.supervised import split_from_end, warm_up_cosine

COLOUR = np.random.default_rng(0).integers(256, size=(10, 8, 9, 3), dtype=np.uint8)
GREY = COLOUR[..., :1]


def coded(data, key=None, levels=256, image_size=None):
    sources = read_sources(data, key)
    return Coding.of(sources, levels, image_size).encode(sources[0])


def record(observations, file="demos.npz"):
    parts = observations if isinstance(observations, dict) else {"observations": observations}
    np.savez(file, actions=np.zeros(10, int), **parts)
    return file


@pytest.mark.parametrize(
    ("stored", "wanted"),
    [
        (COLOUR, COLOUR),
        (COLOUR.astype(np.int64), COLOUR),
        (COLOUR.astype(np.float32), COLOUR),
        (COLOUR / 255, COLOUR),
        ((COLOUR / 255).astype(np.float16), COLOUR),
        (COLOUR / 127.5 - 1, COLOUR),
        (COLOUR.transpose(0, 3, 1, 2), COLOUR),
        (np.asfortranarray(COLOUR), COLOUR),
        (COLOUR.reshape(2, 5, 8, 9, 3), COLOUR),
        (GREY[..., 0], GREY),
        (GREY.transpose(0, 3, 1, 2) / 255, GREY),
        (GREY[..., 0] > 99, 255 * (GREY > 99)),
    ],
)
def test_images_are_read_alike_in_every_form(stored, wanted):
    np.save("plain.npy", stored)
    np.savez_compressed("unnamed.npz", stored)
    np.savez("named.npz", x_train=stored, y_train=np.arange(10), x_test=stored[:1], notes=np.array({}))
    for data in (stored, "plain.npy", Path("unnamed.npz"), "named.npz", *([list(stored)] * (stored.ndim < 5))):
        np.testing.assert_array_equal(coded(data), wanted)


def test_lists_hold_images_or_datasets():
    np.testing.assert_array_equal(coded(COLOUR.tolist()), COLOUR)
    assert [len(x.images) for x in read_sources([COLOUR, GREY[:6, ..., 0], record(COLOUR)])] == [10, 6, 10]


def test_images_are_found_in_demonstrations():
    np.testing.assert_array_equal(coded(record(COLOUR)), COLOUR)
    np.testing.assert_array_equal(coded(record(np.stack([0 * COLOUR, COLOUR], axis=1))), COLOUR)
    parts = {"observations/camera": COLOUR, "observations/joints": np.ones((10, 3))}
    np.testing.assert_array_equal(coded(record(parts)), COLOUR)
    np.testing.assert_array_equal(coded(record({"observations": np.ones((10, 3)), "images": COLOUR})), COLOUR)
    two = record(parts | {"observations/depth": GREY})
    np.testing.assert_array_equal(coded(two, "depth"), GREY)
    for key in (None, "joints"):
        with pytest.raises(UsageError, match="Set image_key to one of"):
            coded(two, key)


@pytest.mark.parametrize("shape", [(10, 4), (10, 4, 4), (10, 8, 17)])
def test_demonstrations_of_states_are_refused(shape):
    with pytest.raises(UsageError, match="holds no images: its observations are float64"):
        coded(record(np.random.default_rng(0).normal(size=shape)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((10, 784)), "holds no images"),
        (np.zeros((0, 8, 8)), "holds no images"),
        (np.full((2, 8, 8), "a"), "holds no images"),
        ([], "empty list"),
        ([GREY[0], COLOUR[0]], "different shapes"),
        (np.where(GREY > 9, GREY, np.nan), "NaN"),
        (COLOUR * 100.0, "Scale them"),
        ((COLOUR - 128.0) / 64, "Scale them"),
        (COLOUR.astype(int) - 1, "Scale them"),
        (COLOUR.astype(np.uint16) * 256, "Scale them"),
        ("absent.npy", "Check the path"),
    ],
)
def test_other_data_is_refused(data, message):
    with pytest.raises(UsageError, match=message):
        coded(data)


class Toucher:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


def test_pickles_and_damaged_files_are_refused():
    np.save("objects.npy", np.array([Toucher()]))
    np.savez("objects.npz", images=np.array([Toucher()]))
    Path("pickle.npy").write_bytes(pickle.dumps(Toucher()))
    np.save("short.npy", COLOUR)
    np.savez("short.npz", COLOUR)
    for file in map(Path, ("short.npy", "short.npz")):
        file.write_bytes(file.read_bytes()[:500])
    for file in Path().iterdir():
        with pytest.raises(UsageError, match={"objects": "pickled", "pickle": "neither", "short": "short"}[file.stem]):
            coded(file)
    assert not Path("touched").exists()


def test_bytes_are_rounded_down_to_levels_and_levels_stay():
    for data in (COLOUR, COLOUR / 255, COLOUR // 16, COLOUR // 16 * 1.0):
        np.testing.assert_array_equal(coded(data, levels=16), COLOUR // 16)


@pytest.mark.parametrize("levels", [2, 16, 200, 256])
def test_decoded_levels_span_the_bytes_and_encode_to_themselves(levels):
    coding, tokens = Coding((1, 1, 1), (1, 1, 1), levels, 255, None), np.arange(levels)
    images = coding.decode(tokens)
    assert (images.min(), images.max()) == (0, 255)
    np.testing.assert_array_equal(coding.encode(Source("", images)).ravel(), tokens)


def test_a_model_reads_floats_by_the_range_of_its_training_images():
    coding = Coding.of(read_sources(COLOUR / 127.5 - 1), 256, None)
    bright = np.maximum(COLOUR, 200)
    np.testing.assert_array_equal(coding.encode(Source("", bright / 127.5 - 1)), bright)


def test_large_images_are_shrunk_by_their_means():
    large = GREY.repeat(10, axis=1).repeat(10, axis=2)
    assert coded(large).shape == (10, 40, 45, 1) and coded(large, image_size=500).shape == large.shape
    np.testing.assert_array_equal(coded(large, image_size=9), GREY)
    stripes = np.tile(np.uint8([0, 90, 0, 30, 30, 30]), (1, 6, 1))
    np.testing.assert_array_equal(coded(stripes, image_size=4)[0, 0, :, 0], [30, 30, 30, 30])


def drawn(sizes, names, gap=0, known_sources=None):
    """Each image is filled with its number."""
    numbers = np.split(np.arange(sum(sizes), dtype=np.uint8), np.cumsum(sizes)[:-1])
    sources = [Source("", np.tile(part[:, None, None, None], (1, 4, 4, 1)), gap) for part in numbers]
    dataset = Dataset(sources, Coding.of(sources, 256, None), 0.2, "source" in names)
    augmentations = Augmentations(names, (4, 4, 1), 256, known_sources or len(sizes))
    return dataset, dataset.batch(500, augmentations, True, np.random.default_rng(0))


def test_no_batch_has_a_held_out_image_or_a_frame_of_one():
    dataset, batch = drawn([10, 5], ["rotation"], gap=2)
    assert list(dataset.held_out) == [8, 9, 14] and set(batch.tokens.ravel()) == {0, 1, 2, 3, 4, 5, 10, 11}


def test_the_choice_of_source_names_the_dataset_and_only_the_first_is_held_out():
    dataset, batch = drawn([10, 2], ["rotation", "source"])
    assert list(dataset.held_out) == [8, 9] and set(batch.tokens.ravel()) == {*range(8), 10, 11}
    np.testing.assert_array_equal(batch.choices[:, 0], batch.tokens[:, 0] >= 10)


def test_a_model_that_knows_more_sources_takes_the_only_one_for_the_first():
    assert not drawn([10], ["source"], known_sources=2)[1].choices.any()


def test_a_file_with_nothing_held_out_has_no_gap():
    assert [list(rows) for rows in split_from_end([2, 4], 0.25, gap=1)] == [[0, 1, 2, 3], [5]]


def test_the_rate_rises_and_then_follows_a_cosine():
    np.testing.assert_allclose([warm_up_cosine(step, 2, 5) for step in range(1, 6)], [0.5, 1, 1, 0.75, 0.25])
    assert [warm_up_cosine(step, 2, None) for step in (1, 2, 99)] == [0.5, 1, 1] and warm_up_cosine(1, 0, 1) == 1
