import numpy as np
import pytest

from baselines import UsageError
from baselines.distaug.augmentations import Augmentations
from baselines.distaug.rand_augment import OPERATIONS

IMAGE = np.random.default_rng(0).permutation(48).reshape(4, 4, 3)


def transformed(names, choices, image=IMAGE):
    choices = np.array(choices, np.int32)
    images = np.repeat(image[None], len(choices), axis=0)
    return Augmentations(names, image.shape, 48).apply(images, choices, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("name", "size"),
    {"rotation": 4, "transposition": 2, "half_turn": 2, "channel_order": 6, "jigsaw": 24, "random_order": 5}.items(),
)
def test_each_choice_is_another_order_and_the_coordinates_move_with_the_pixels(name, size):
    assert Augmentations([name], IMAGE.shape, 48).sizes == [size]
    batch = transformed([name], np.arange(size)[:, None])
    assert len(np.unique(batch.places, axis=0)) == size
    np.testing.assert_array_equal(batch.places[0], np.arange(48))
    np.testing.assert_array_equal(np.sort(batch.places), np.tile(np.arange(48), (size, 1)))
    np.testing.assert_array_equal(batch.tokens, IMAGE.ravel()[batch.places])
    np.testing.assert_array_equal(transformed([name], np.arange(size)[:, None]).places, batch.places)


@pytest.mark.parametrize(
    ("names", "choices", "wanted"),
    [
        (["rotation"], [1], np.rot90(IMAGE)),
        (["half_turn"], [1], IMAGE[::-1, ::-1]),
        (["transposition"], [1], IMAGE.swapaxes(0, 1)),
        (["channel_order"], [5], IMAGE[..., ::-1]),
        (["jigsaw"], [23], np.roll(IMAGE, 2, axis=(0, 1))),
        (["inversion", "rotation", "transposition"], [1, 1, 1], 47 - IMAGE[:, ::-1]),
    ],
)
def test_known_transformations(names, choices, wanted):
    np.testing.assert_array_equal(transformed(names, [choices]).tokens[0], wanted.ravel())


def test_choices_are_uniform():
    choices = Augmentations(["rotation", "transposition"], IMAGE.shape, 48).choose(8000, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(choices @ [2, 1]), [1000] * 8, atol=100)


def test_randaugment_changes_values_within_the_levels_only_when_it_is_on():
    batch = transformed(["randaugment"], [[0]] + [[1]] * 50)
    np.testing.assert_array_equal(batch.tokens[0], IMAGE.ravel())
    assert (batch.tokens.min(), batch.tokens.max()) == (0, 47) and len(np.unique(batch.tokens, axis=0)) > 40
    assert (batch.places == np.arange(48)).all()


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation_of_randaugment_has_an_effect(name):
    image = np.random.default_rng(0).uniform(0.2, 0.8, (10, 12, 3))
    changed = OPERATIONS[name](image, 0.9)
    assert changed.shape == image.shape and np.allclose(changed, image) == (name == "identity")
    assert np.isfinite(OPERATIONS[name](np.zeros((4, 4, 1)), -0.9)).all()


@pytest.mark.parametrize(
    ("name", "message"),
    {
        "rotaton": "Did you mean rotation",
        "rotation": "square.*Use half_turn",
        "jigsaw": "even sides",
        "channel_order": "2 to 4 channels",
        "source": "Give a list",
    }.items(),
)
def test_a_family_that_does_not_suit_the_images_is_refused(name, message):
    with pytest.raises(UsageError, match=message):
        Augmentations([name], (5, 4, 1), 16)
