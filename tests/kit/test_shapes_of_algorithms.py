"""The kit carries algorithms of other shapes than the built-in ones. Each sketch has only its telling trait."""

import gymnasium
import numpy as np
import pytest

import baselines
from baselines import kit
from baselines.common.cmd_util import make_vec_env
from baselines.kit import keras, tf
from baselines.kit.testing import Contract


def replay_loop():
    run = kit.current_run()
    agent = run.build()
    collector, replay, update = run.collector(), run.replay(100), run.compile_steps(agent.update)
    for _ in run.updates(8):
        replay.extend(collector.steps(lambda obs: agent.policy.act(obs, run.rng), 8))
        run.log(update(replay.sample(run.rng, (2, 8), 0.9), lr=1e-2))


class WithoutTarget:
    """As in CrossQ, one batch of present and next steps goes through critics with batch statistics."""

    def __init__(self, spec, network):
        self.actor, self.critics = network.actor(spec), network.critics(spec, 2)
        self.optimizer, self.policy = kit.Adam(self.critics), kit.TanhPolicy(spec, self.actor, noise=0.1)

    def update(self, batch, lr):
        actions = tf.concat([batch.actions, tf.tanh(self.actor(batch.next_obs))], 0)
        with tf.GradientTape() as tape:
            values, later = tf.split(
                self.critics(tf.concat([batch.obs, batch.next_obs], 0), actions, training=True), 2, 1
            )
            loss = kit.squared_error(values, batch.returns + batch.discounts * tf.reduce_min(later, 0))
        return self.optimizer.minimize(tape, loss, lr, {"loss": loss})


def test_batch_statistics_and_no_target():
    def network(obs):
        return keras.layers.Dense(8, "relu")(keras.layers.BatchNormalization()(obs))

    learn = kit.algorithm("without_target", WithoutTarget)(replay_loop)
    contract = Contract(learn, "runs", 64, env="Pendulum-v1", network=network)
    contract.check_resuming()
    means = [weight for weight in contract.model.agent.critics[0].weights if weight.name == "moving_mean"]
    assert np.abs(means[0]).max() > 0


class SharedEncoder:
    """As in pixel SAC, the critic alone trains an encoder that the actor reads too."""

    def __init__(self, spec, network):
        self.encoder, size = network.torso(spec), kit.unit_actions(spec).size
        self.actor, self.critic, width = keras.layers.Dense(size), keras.layers.Dense(1), self.encoder.output_shape[-1]
        self.actor.build((None, width))
        self.critic.build((None, width + size))
        self.critic_optimizer, self.actor_optimizer = kit.Adam(self.encoder, self.critic), kit.Adam(self.actor)
        self.policy = kit.TanhPolicy(spec, self.encoder, self.actor, noise=0.1)

    def update(self, batch, lr):
        with tf.GradientTape(persistent=True) as tape:
            features = self.encoder(batch.obs, training=True)
            critic_loss = kit.squared_error(
                tf.transpose(self.critic(kit.with_actions(features, batch.actions))), batch.returns
            )
            actor_loss = -tf.reduce_mean(self.critic(kit.with_actions(features, tf.tanh(self.actor(features)))))
        return kit.minimize(tape, {self.critic_optimizer: critic_loss, self.actor_optimizer: actor_loss}, lr)


def test_a_shared_encoder_is_saved_once_and_acts():
    learn = kit.algorithm("shared_encoder", SharedEncoder)(replay_loop)
    contract = Contract(learn, "runs", 64, env="Pendulum-v1", num_hidden=8, num_layers=1)
    contract.check_saving()
    assert sorted(contract.model.weights) == [f"{part}.{i}" for part in ("actor", "critic", "encoder") for i in (0, 1)]


class Learner:
    def __init__(self, spec, network):
        self.policy = kit.ActorCritic(spec, network)
        self.optimizer = kit.Adam(self.policy)

    def update(self, obs, actions, behaviour):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(neglogps := self.policy(obs)[0].neglogp(actions))
        return self.optimizer.minimize(tape, loss, 0.1, {"lag": tf.reduce_max(tf.abs(neglogps - behaviour))})


def test_an_actor_needs_no_run_and_its_learner_steps_no_env():
    """As in IMPALA, the actor gets weights from time to time, and records its own probabilities."""
    env, rng, lags = make_vec_env("CartPole-v1", None, 2, 0), np.random.default_rng(0), []
    spec = kit.EnvSpec.of(env)
    collector, policy = kit.Collector(env, spec), kit.ActorCritic(spec, kit.Network("mlp"))
    collector.begin(env.reset())

    def act(obs):
        samples = policy.act(obs, rng)
        return samples, {"behaviour": policy.evaluate(obs, samples).neglogps}

    @kit.algorithm("learner", Learner)
    def learn():
        run = kit.current_run()
        agent = run.build()
        update = run.compile(agent.update)
        for number in run.updates(1):
            if number % 2:
                kit.polyak(policy, agent.policy)
                policy.refresh()
            (step,) = collector.steps(act, 1)
            lags.append(update(step["obs"], step["actions"], step["behaviour"])["lag"])

    learn(env="CartPole-v1", total_timesteps=4, normalize=False, seed=0)
    assert max(lags[0::2]) < 1e-5 < min(lags[1::2])


class CentralCritic:
    """As in MAPPO, the critic has other inputs than the policy."""

    def __init__(self, spec, network, agents):
        self.policy = kit.ActorCritic(spec, network)
        self.critic = network.with_head(spec, keras.layers.Dense(1), shape=(agents * spec.observations.shape[0],))
        self.optimizer = kit.Adam(self.critic)

    def update(self, states):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(self.critic(states, training=True) - 3))
        return self.optimizer.minimize(tape, loss, 0.03, {"loss": loss})


def test_a_critic_with_other_inputs():
    @kit.algorithm("central_critic", CentralCritic)
    def learn():
        run = kit.current_run()
        agent, collector = run.build(agents=run.env.num_envs), run.rollouts(8)
        update = run.compile(agent.update)
        for _ in run.updates(24):
            run.log(update(collector.collect().obs.reshape(8, -1)))

    learn(env="CartPole-v1", num_env=3, total_timesteps=24 * 80, num_hidden=8, seed=0, log_path="run")
    assert float(baselines.load("run").agent.critic(np.zeros((1, 12)))[0, 0]) == pytest.approx(3, abs=0.5)


class Encoder:
    def __init__(self, spec, network):
        self.network = network.with_head(spec, keras.layers.Dense(2))
        self.optimizer = kit.Adam(self.network)

    def update(self, data):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(self.network(data, training=True) - data))
        return self.optimizer.minimize(tape, loss, 0.03, {"loss": loss})


def test_an_encoder_is_trained_with_no_env_no_gamma_and_no_policy():
    @kit.algorithm("encoder", Encoder, needs_env=False)
    def learn():
        run = kit.current_run()
        run.spec = kit.EnvSpec(gymnasium.spaces.Box(-1, 1, (2,)), gymnasium.spaces.Discrete(1))
        update = run.compile_steps(run.build().update)
        for _ in run.updates(50):
            run.log(update(run.rng.uniform(-1, 1, (50, 16, 2))))

    learn(total_timesteps=100, num_layers=0, seed=0, log_path="run")
    learn(total_timesteps=300, num_layers=0, log_path="run", resume=True)
    model = baselines.load("run")
    np.testing.assert_allclose(model.agent.network(np.eye(2)), np.eye(2), atol=0.01)
    with pytest.raises(baselines.UsageError, match="can't act"):
        model.predict(np.zeros(2))
