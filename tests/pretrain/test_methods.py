"""Each loss against a twin in NumPy, and on images and actions of every kind."""

import numpy as np
import pytest
from gymnasium import spaces
from scipy.special import expit, log_softmax

from baselines import kit
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from baselines.kit import tf
from baselines.pretrain import METHODS, Windows, settings_of, window_starts
from baselines.pretrain.methods.images import Images
from tests.envs import Noise

GREY, THREE = spaces.Box(0, 255, (8, 8, 1), np.uint8), spaces.Discrete(3)
SMALL = {"latent_size": 4, "hidden_size": 6, "sequence_length": 3, "burn_in": 2, "steps_ahead": 2}


def made(name, observations=GREY, actions=THREE, strides=(2, 1), **settings):
    """The method with random weights that its target doesn't have, its encoder, and five windows with their noise."""
    spec, rng = kit.EnvSpec(observations, actions), np.random.default_rng(0)
    encoder = kit.convolutions_of(kit.Network("pixel_cnn", {"channels": 3, "strides": strides}).torso(spec))
    method = METHODS[name](encoder, spec, **{key: x for key, x in SMALL.items() if key in settings_of(name)} | settings)
    for weights in (method.target.copies if method.target else [], kit.variables_of(encoder, method)):
        for variable in weights:
            variable.assign(rng.normal(0.05, 0.3, variable.shape))
    observations.seed(0), actions.seed(0)
    obs = np.concatenate([spec.encode_raw(observations.sample())[0] for _ in range(5 * method.window)])
    samples = spec.actions.to_samples(np.array([actions.sample() for _ in obs]))
    columns = (x.reshape(5, method.window, *x.shape[1:]) for x in (obs, samples, rng.normal(size=len(obs))))
    return method, encoder, Windows(*map(tf.constant, columns)), method.noise(rng, 5)


def out(model, inputs, **keywords):
    return model(tf.cast(inputs, tf.float32), **keywords).numpy()


def residual(predictor, x):
    first, first_bias, second, second_bias, last = predictor.get_weights()
    return (x + np.maximum(x @ first + first_bias, 0) @ second + second_bias) @ last


def nce(guesses, partners):
    return -np.diag(log_softmax(guesses @ partners.T, 1)).mean()


def test_windows_stay_within_an_episode():
    starts = np.array([[1, 0, 0, 1, 0, 0, 0], [0, 0, 1, 1, 0, 0, 1]], bool).T
    assert window_starts(starts, 3).T.tolist() == [[1, 0, 0, 1, 1, 0, 0], [0, 0, 0, 1, 0, 0, 0]]
    assert window_starts(starts, 1).all() and not window_starts(starts, 9).any()


@pytest.mark.parametrize("name", ["atc", "similarity"])
def test_the_partner_is_the_targets_latent_of_the_last_frame(name):
    method, encoder, windows, _ = made(name, shift_probability=0)
    loss, latents = method.loss(windows, None)[0], out(method.projection, encoder(windows.obs[:, 0]))
    for own, copy in zip(kit.weights_of(encoder, method.projection), method.target.copies, strict=True):
        own.assign(copy)
    partners = out(method.projection, encoder(windows.obs[:, 2]))
    if name == "atc":
        assert float(loss) == pytest.approx(nce(residual(method.predictor, latents), partners), rel=1e-4)
    else:
        guesses = out(method.predictor, latents, training=True)
        cosines = (guesses * partners).sum(1) / np.linalg.norm(guesses, axis=1) / np.linalg.norm(partners, axis=1)
        assert float(loss) == pytest.approx(2 - 2 * cosines.mean(), rel=1e-4)


def test_the_target_moves_by_tau_and_passes_no_gradient():
    method, encoder, windows, _ = made("atc", tau=0.25)
    obs = tf.cast(windows.obs, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(obs)
        loss, _ = method.loss(Windows(obs), None)
    assert np.abs(tape.gradient(loss, obs)).max((0, 2, 3, 4)).astype(bool).tolist() == [True, False, False]
    before = method.target.copies[0].numpy()
    method.update_target()
    np.testing.assert_allclose(method.target.copies[0], 0.75 * before + 0.25 * encoder.get_weights()[0], atol=1e-6)
    assert not set(map(id, kit.variables_of(method))) & set(map(id, kit.variables_of(encoder)))


def test_each_image_of_a_pair_is_shifted_with_its_own_chance():
    method, _, windows, _ = made("atc", shift_probability=0.3)
    is_shifted = (method.noise(np.random.default_rng(0), 4000) != 0.5).any(-1)
    assert [is_shifted.mean(), is_shifted.all(1).mean()] == pytest.approx([0.3, 0.09], abs=0.02)
    still, plain = np.full_like(method.noise(np.random.default_rng(0), 5), 0.5), method.loss(windows, None)[0]
    assert method.loss(windows, still)[0] == plain
    for end in (0, 1):
        assert method.loss(windows, still * np.eye(2, dtype="f")[end, :, None])[0] != plain


def test_cpc():
    method, encoder, windows, _ = made("cpc")
    latents = out(method.projection, encoder(tf.reshape(windows.obs, (25, 8, 8, 1)))).reshape(5, 5, 4)
    previous = np.zeros((5, 5, 4))
    previous[:, 1:] = np.dstack([np.eye(3)[windows.actions], windows.rewards])[:, :-1]
    contexts = method.lstm(np.dstack([latents, previous]).astype("f"))[0].numpy()[:, 2:]
    maps, candidates = np.split(method.predictor.get_weights()[0], 2, 1), latents[:, 2:].reshape(15, 4)
    terms = [
        -log_softmax(candidates @ (contexts[row, step] @ maps[ahead - 1]))[3 * row + step + ahead]
        for row in range(5)
        for step, ahead in [(0, 1), (0, 2), (1, 1)]
    ]
    obs = tf.cast(windows.obs, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(obs)
        loss, _ = method.loss(windows._replace(obs=obs), None)
    assert float(loss) == pytest.approx(np.mean(terms), rel=1e-4)
    assert np.abs(tape.gradient(loss, obs)).max((0, 2, 3, 4)).astype(bool).tolist() == [0, 0, 1, 1, 1]


def test_stdim_compares_the_cells_of_the_second_convolution():
    method, encoder, windows, _ = made("stdim", strides=(1, 2, 2))
    method.update_target(1)
    first, second, _ = (layer for layer in encoder.layers if layer.weights)
    before, after = (out(second, first(windows.obs[:, end].numpy() / 255)).reshape(5, 16, 3) for end in (0, 2))
    guesses = residual(method.global_predictor, out(method.projection, encoder(windows.obs[:, 0])))
    terms = [
        nce(guesses, after[:, x]) + nce(residual(method.local_predictor, before[:, x]), after[:, x]) for x in range(16)
    ]
    assert float(method.loss(windows, None)[0]) == pytest.approx(np.mean(terms), rel=1e-4)


def test_the_vae_decodes_the_later_frame_from_the_actions():
    method, encoder, windows, noise = made("vae", spaces.Box(0, 255, (8, 8, 3), np.uint8), kl_coef=0.5)
    method.projection.set_weights([0.1 * weight for weight in method.projection.get_weights()])
    mean, log_variance = np.split(out(method.projection, encoder(windows.obs[:, 0])), 2, 1)
    inputs = np.hstack([mean + np.exp(log_variance / 2) * noise, np.eye(3)[windows.actions[:, :2]].reshape(5, 6)])
    lit, pixels = expit(out(method.decoder, inputs).astype(float)), windows.obs[:, 2].numpy() / 255
    cross_entropy = -(pixels * np.log(lit) + (1 - pixels) * np.log(1 - lit)).sum() / 3
    kl = 0.5 * (mean**2 + np.exp(log_variance) - 1 - log_variance).sum()
    assert float(method.loss(windows, noise)[0]) == pytest.approx((cross_entropy + 0.5 * kl) / 5, rel=1e-4)


def test_the_pixels_to_decode_keep_what_a_normaliser_has_made_negative():
    env = VecNormalize(DummyVecEnv([lambda: Noise(spaces.Box(0, 1, (8, 8, 1)))]))
    standard = np.linspace(-10, 10, 64, dtype=np.float32).reshape(1, 8, 8, 1)
    np.testing.assert_allclose(Images(kit.EnvSpec.of(env)).pixels(standard), expit(standard), atol=1e-6)


@pytest.mark.parametrize("actions", [THREE, spaces.Box(-4, 4, (3,))])
def test_inverse(actions):
    method, encoder, windows, _ = made("inverse", actions=actions, ent_coef=0.2)
    outputs = out(method.head, np.hstack([out(encoder, windows.obs[:, end]).reshape(5, -1) for end in (0, 2)]))
    taken, logs = windows.actions[:, :2].numpy(), log_softmax(outputs, -1)
    if actions is THREE:
        wanted = -np.take_along_axis(logs, taken[..., None], -1).mean() + 0.2 * (np.exp(logs) * logs).sum(-1).mean()
    else:
        wanted = np.square(outputs - taken).mean()
    assert float(method.loss(windows, None)[0]) == pytest.approx(wanted, rel=1e-4)


def test_pixel_control_on_the_middle_80_of_84_pixels():
    method, encoder, windows, _ = made("pixel_control", spaces.Box(0, 255, (84, 84, 2), np.uint8), strides=(4, 4))
    changes = np.abs(np.diff(windows.obs.numpy()[:, :, 2:82, 2:82] / 255, axis=1))
    by_cell = changes.reshape(5, 4, 20, 4, 20, 4, 2).mean((3, 5, 6))
    returns = by_cell[:, :3] + 0.9 * by_cell[:, 1:]
    np.testing.assert_allclose(method.returns(windows.obs), returns, rtol=1e-4)
    latents = np.maximum(out(method.projection, encoder(tf.reshape(windows.obs[:, :3], (15, 84, 84, 2)))), 0)
    values, advantages = np.split(out(method.head, latents), [1], -1)
    q = (values + advantages - advantages.mean(-1, keepdims=True))[range(15), ..., np.ravel(windows.actions[:, :3])]
    assert float(method.loss(windows, None)[0]) == pytest.approx(
        0.5 * np.square(q - returns.reshape(q.shape)).sum() / 15, 1e-4
    )


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (spaces.Box(-1, 1, (4, 21, 7)), spaces.Box(-3, 3, (2,))),
        (spaces.Dict(a=spaces.Box(0, 1, (2,)), b=GREY, c=GREY), spaces.MultiDiscrete([2, 3])),
    ],
    ids=["channels_first", "two_cameras"],
)
def test_any_images_and_actions_reach_every_weight(name, observations, actions):
    method, encoder, windows, noise = made(name, observations, actions)
    with tf.GradientTape() as tape:
        loss, metrics = method.loss(windows, noise)
    assert np.isfinite([loss, *metrics.values()]).all()
    assert all(np.isfinite(gradient).all() for gradient in tape.gradient(loss, kit.variables_of(encoder, method)))
