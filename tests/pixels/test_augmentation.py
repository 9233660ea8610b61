import numpy as np
import pytest
from gymnasium import spaces

from baselines import UsageError, deepq, kit, ppo2, sac
from baselines.common.distributions import CategoricalPd, DiagGaussianPd
from baselines.kit import tf
from baselines.ppo2.pixels import consistency_loss
from tests.pixels.envs import BOX, TINY, Speckles
from tests.shortcuts import unoptimized_graphs

RNG = np.random.default_rng(0)


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def naive_shift(picture, uniform, pad):
    top, left = (uniform * (2 * pad + 1)).astype(int)
    padded = np.pad(picture, [(pad, pad), (pad, pad), (0, 0)], "edge")
    return padded[top : top + picture.shape[0], left : left + picture.shape[1]]


def test_a_shift_is_a_crop_of_the_padded_image_with_one_offset_for_all_its_frames():
    images, uniform = RNG.integers(256, size=(200, 9, 7, 6), dtype=np.uint8), RNG.random((200, 2), np.float32)
    expected = [naive_shift(*pair, pad=2) for pair in zip(images, uniform, strict=True)]
    np.testing.assert_array_equal(kit.random_shift(tf.constant(images), uniform, 2), expected)
    np.testing.assert_array_equal(kit.random_shift(tf.constant(images), np.full((200, 2), 0.5), 2), images)


def test_images_in_a_dict_and_with_their_channels_first_are_shifted_and_nothing_else_is():
    space = spaces.Dict(arm=BOX, front=image(9, 8, 3), top=image(2, 9, 8))
    spec, obs = kit.EnvSpec(space, BOX), space.sample()
    augmentation = kit.Augmentation(spec, shift=2)
    noise = augmentation.draw(RNG, 1)
    moved = obs | {
        "front": naive_shift(obs["front"], noise[0, :2], 2),
        "top": naive_shift(obs["top"].transpose(1, 2, 0), noise[0, :2], 2).transpose(2, 0, 1),
    }
    found = augmentation(tf.constant(spec.encode_raw(obs)[0]), noise)
    np.testing.assert_array_equal(found, spec.encode_raw(moved)[0])


def test_a_tint_is_the_same_for_all_frames_and_stays_within_a_byte():
    augmentation = kit.Augmentation(kit.EnvSpec(image(8, 8, 6), BOX), color=0.2)
    found = augmentation(tf.fill((1, 8, 8, 6), np.uint8(230)), np.float32([[0, 0, 0, 0.5, 1]]))
    np.testing.assert_array_equal(found, np.broadcast_to([179, 230, 255] * 2, (1, 8, 8, 6)))


@pytest.mark.parametrize(
    ("space", "pad"),
    [(image(84, 84, 9), 4), (image(48, 64, 3), 2), (image(10, 10, 4), 0), (spaces.Box(0, 1, (84, 84, 1)), 0)],
)
def test_the_presets_shift_follows_the_size_and_spares_grids_and_floats(space, pad):
    assert list(kit.Augmentation(kit.EnvSpec(space, BOX), None).pads.values()) == [pad]


def test_each_view_of_an_observation_and_of_the_next_has_its_own_shift():
    augmentation = kit.Augmentation(kit.EnvSpec(image(9, 9, 1), BOX), shift=3, views=2)
    obs, noise = RNG.integers(256, size=(3, 9, 9, 1), dtype=np.uint8), augmentation.draw(RNG, 2, 6)
    batch = augmentation.before(lambda x: x)(kit.Transitions(obs, np.eye(3), [1, 2, 3], [0, 1, 1], obs), noise)
    for found, own in zip((batch.obs, batch.next_obs), noise, strict=True):
        np.testing.assert_array_equal(found, [naive_shift(obs[i % 3], own[i, :2], 3) for i in range(6)])
    assert batch.returns.numpy().tolist() == [1, 2, 3] * 2
    assert kit.mean_of_views(tf.constant([1.0, 2, 5, 8]), 2).numpy().tolist() == [3, 5, 3, 5]


def test_the_consistency_loss_has_known_values():
    values = tf.constant([1.0]), tf.constant([3.0])
    first, second = (CategoricalPd(tf.math.log([chances])) for chances in ([0.5, 0.5], [0.8, 0.2]))
    found = consistency_loss((first, values[0]), (second, values[1]), spaces.Discrete(2))
    assert float(found) == pytest.approx(0.1 * (1 - 0.5 / np.sqrt(0.5 * 0.68)) + 0.5 * 4)
    first, second = (DiagGaussianPd(tf.constant([[mean, 0.0]])) for mean in (0.0, 2.0))
    assert float(consistency_loss((first, values[0]), (second, values[0]), BOX)) == pytest.approx(0.1 * 2)


def test_ppos_ratio_sees_only_clean_images():
    small = {"nsteps": 32, "nminibatches": 1, "noptepochs": 1, "total_timesteps": 32, "seed": 0}
    small |= {"network": "pixel_cnn", **TINY}
    rows = []
    ppo2.learn(env=Speckles(), random_shift=3, random_color=0.5, callbacks=[lambda x: rows.append(x.metrics)], **small)
    assert rows[0]["loss/approxkl"] < 1e-12 and rows[0]["loss/consistency_loss"] > 1e-3


@unoptimized_graphs()
def test_deepq_learns_from_shifted_images():
    small = {"total_timesteps": 64, "learning_starts": 16, "gradient_steps": 1, "train_freq": 32, "seed": 0}
    small |= {"network": "pixel_cnn", "hiddens": [], "dueling": False, **TINY}
    plain, shifted = (deepq.learn(env=Speckles(), random_shift=shift, batch_size=4, **small) for shift in (0, 2))
    assert any((plain.weights[name] != x).numpy().any() for name, x in shifted.weights.items())


@pytest.mark.parametrize(
    ("learn", "keywords", "message"),
    [
        (ppo2.learn, {"env": "CartPole-v1", "random_shift": 2}, "random_shift changes images"),
        (ppo2.learn, {"env": "CartPole-v1", "random_color": 0.1}, "random_color changes images"),
        (deepq.learn, {"env": "Speckles-v0", "random_shift": 7}, "half of an image of 14 pixels"),
        (sac.learn, {"env": "Pendulum-v1", "views": 2}, "All views would be the same"),
    ],
)
def test_what_would_have_no_effect_or_hide_the_image_is_refused(learn, keywords, message):
    with pytest.raises(UsageError, match=message):
        learn(total_timesteps=100, **keywords)
