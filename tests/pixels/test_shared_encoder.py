import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, kit, sac, tqc
from baselines._networks.encoders import encoder_layers
from baselines.kit import keras
from baselines.kit.testing import Contract
from tests.export.comparing import assert_exports_as_it_predicts, observations
from tests.export.conftest import server  # noqa: F401
from tests.pixels.envs import BOX, TINY, Speckles
from tests.shortcuts import unoptimized_graphs

layers, RNG = keras.layers, np.random.default_rng(0)
IMAGE = spaces.Box(0, 255, (14, 14, 3), np.uint8)
SMALL = TINY | {"seed": 0}


def untrained(learn=sac.learn, **keywords):
    return learn(env=Speckles(continuous=True), total_timesteps=0, **keywords)


def weights(*things):
    return [weight.numpy() for weight in kit.weights_of(*things)]


def batch_of(rows):
    obs, next_obs = RNG.integers(256, size=(2, rows, *IMAGE.shape), dtype=np.uint8)
    return kit.Transitions(obs, *(RNG.random(shape, np.float32) for shape in ((rows, 2), rows, rows)), next_obs)


class Closed(keras.Model):
    def __init__(self):
        super().__init__()
        self.parts = [layers.Conv2D(2, 3), layers.Flatten(), layers.Dense(7)]

    def call(self, x):
        return self.parts[2](self.parts[1](self.parts[0](x)))


def nested():
    inner = keras.Sequential([layers.Conv2D(2, 3), layers.MaxPool2D(), layers.Flatten()])
    return keras.Sequential([layers.Rescaling(1 / 255), inner, layers.Dense(3)])


def gated(images):
    """Its second convolution reads a dense layer, which therefore belongs to the encoder."""
    maps = layers.Conv2D(2, 3)(images / 255)
    gate = layers.Dense(2, "sigmoid")(layers.GlobalAveragePooling2D()(maps))
    return layers.Dense(3)(layers.Flatten()(layers.Conv2D(4, 3)(maps * gate[:, None, None])))


def with_shortcut(images):
    flat = [layers.Flatten()(x) for x in (layers.Conv2D(2, 3)(images), images)]
    return layers.Dense(3)(layers.Concatenate()(flat))


@pytest.mark.parametrize(
    ("make", "shape", "count"),
    [
        (lambda: "pixel_cnn", (7, 7, 32), 4),
        (lambda: "impala_cnn", (2, 2, 32), 30),
        (nested, (6, 6, 2), 2),
        (lambda: gated, (10, 10, 4), 6),
        (Closed, (7,), 4),
    ],
)
def test_the_convolutions_end_at_the_last_feature_map_and_have_the_networks_own_weights(make, shape, count):
    torso = kit.Network(make()).torso(kit.EnvSpec(IMAGE, BOX))
    encoder = kit.convolutions_of(torso)
    assert encoder.output_shape[1:] == shape
    assert list(map(id, encoder.weights)) == list(map(id, torso.weights[:count]))


@pytest.mark.parametrize("make", [lambda: "pixel_cnn", lambda: "cnn_grid", nested])
def test_the_encoder_and_then_the_rest_are_the_whole_network(make):
    spec = kit.EnvSpec(spaces.Dict(arm=BOX, front=IMAGE, top=spaces.Box(0, 255, (9, 9, 2), np.uint8)), BOX)
    whole, network = kit.Network(make()).critics(spec, 1), kit.Network(make())
    encoder = kit.SharedEncoder(spec, network, True)
    rest = network.critics(spec, 1)
    convolutions = encoder_layers(whole[0].layers[0]).weights
    kit.polyak(encoder.layers, convolutions)
    kit.polyak(rest, [x for x in whole[0].weights if not any(x is y for y in convolutions)])
    obs, actions = 255 * RNG.random((5, *spec.observations.shape), np.float32), RNG.random((5, 2), np.float32)
    np.testing.assert_allclose(rest(encoder(obs), actions), whole(obs, actions), atol=1e-5)


@pytest.mark.parametrize("learn", [sac.learn, tqc.learn])
def test_only_the_critics_loss_trains_the_convolutions_and_their_target_follows(learn):
    agent = untrained(learn, tau=0.25, num_critics=1, **SMALL).agent
    batch, noise = batch_of(4), RNG.random((4, 2), np.float32)
    assert not any(isinstance(x, layers.Conv2D) for x in kit.all_layers(agent.actor, agent.critics))
    before, actor = weights(agent.encoder.layers), weights(agent.actor)
    agent.update_actor(agent.encoder(batch.obs), noise, 0.1)
    np.testing.assert_equal(weights(agent.encoder.layers), before)
    assert (weights(agent.actor)[0] != actor[0]).any()
    agent.update(batch, noise, noise, 0.1)
    for old, new, target in zip(
        before, *map(weights, (agent.encoder.layers, agent.encoder.target_layers)), strict=True
    ):
        assert (new != old).any()
        np.testing.assert_allclose(target, 0.75 * old + 0.25 * new, atol=1e-6)


def test_with_two_views_the_target_is_their_mean_and_the_loss_their_sum():
    agent, batch = untrained(views=2, random_shift=1, ent_coef=0.3, **SMALL).agent, batch_of(6)
    noise = RNG.standard_normal((6, 2), np.float32)
    for weight in kit.variables_of(agent.encoder.target_layers, agent.critics, agent.target_critics):
        weight.assign_add(RNG.normal(0, 0.2, weight.shape).astype(np.float32))
    actions, log_probs = kit.squashed_sample(agent.actor(agent.encoder(batch.next_obs)), noise)
    of_target = agent.encoder.target_layers[0](np.float32(batch.next_obs))
    targets = batch.returns + batch.discounts * (np.min(agent.target_critics(of_target, actions), 0) - 0.3 * log_probs)
    values = agent.critics(agent.encoder(batch.obs), batch.actions).numpy().reshape(2, 2, 3)
    expected = np.square(values - np.reshape(targets, (2, 3)).mean(0)).mean(2).sum()
    assert float(agent.update(batch, noise, noise, 0.1)["loss/critic_loss"]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("hidden", "shown"), [("arm", "camera"), ("camera", "arm")])
def test_the_actor_sees_nothing_of_the_critics_keys(hidden, shown):
    env = Speckles(continuous=True, in_dict=True)
    spec, network = kit.EnvSpec.of(env), kit.Network("pixel_cnn", TINY, critic_keys=[hidden])
    encoder, actor, critics = kit.SharedEncoder(spec, network, True), network.actor(spec), network.critics(spec, 1)
    first, second = (env.reset(seed=seed)[0] for seed in (0, 1))
    own, with_hidden, with_shown = (
        encoder(spec.encode_raw(obs)[0])
        for obs in (first, first | {hidden: second[hidden]}, first | {shown: second[shown]})
    )
    action = np.zeros((1, 2), np.float32)
    assert np.all(actor(own) == actor(with_hidden)) and critics(own, action) != critics(with_hidden, action)
    assert np.all(actor(own) != actor(with_shown))


def test_the_preset_shares_nothing_where_the_network_cant_be_cut():
    spec = kit.EnvSpec(IMAGE, BOX)
    assert untrained(network="mlp", num_layers=1, num_hidden=2, num_critics=1).agent.encoder.layers == []
    assert kit.SharedEncoder(spec, kit.Network(with_shortcut), None).layers == []
    with pytest.raises(UsageError, match="later layers read more than its last feature map"):
        untrained(network=with_shortcut, shared_encoder=True)
    with pytest.raises(UsageError, match="shared_encoder is for observations with images"):
        sac.learn(env="Pendulum-v1", total_timesteps=0, shared_encoder=True)


@unoptimized_graphs()
def test_pixel_sac_resumes_loads_and_exports(server):  # noqa: F811
    keywords = {"env": "Speckles-v0", "env_kwargs": {"continuous": True}, "learning_starts": 8, "batch_size": 4}
    keywords |= {"random_shift": 2, "views": 2, "use_sde": True, "sde_sample_freq": 3, "num_critics": 1}
    contract = Contract(sac.learn, ".", 24, **keywords | SMALL)
    contract.check_resuming()
    loaded = baselines.load("unbroken")
    np.testing.assert_equal(loaded.get_state(), contract.model.get_state())
    assert_exports_as_it_predicts(server, loaded, lambda rows, seed: observations(IMAGE, rows, seed))
