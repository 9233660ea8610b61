from unittest import mock

import numpy as np
import pytest

from baselines.acer import learn
from baselines.acer.segments import Segments
from baselines.kit import keras, tf, write_model
from tests.acer.updates import make_model, make_segments, naive_retrace, part_of, trainer
from tests.envs import Counter
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import unoptimized_graphs
from tests.support import REFERENCE, flat_weights, needs_reference


@needs_reference
@pytest.mark.xla
def test_three_updates_match_openai_baselines():
    data, model = np.load(REFERENCE / "updates" / "acer_cartpole_update.npz"), make_model(actions=2)
    torso = [f"mlp_fc{layer}/{part}" for layer in (0, 1) for part in "wb"]
    names = [*(f"pi/{name}" for name in torso), *(f"vf/{name}" for name in torso), "pi/w", "pi/b", "q/w", "q/b"]
    variables = dict(zip(names, model.optimizer.variables, strict=True))
    for name, variable in variables.items():
        variable.assign(data[f"before/acer_model/{name}:0"])
    model.average.restart()

    columns = "obs", "actions", "rewards", "dones", "behaviour_probs"
    trainer(model)(Segments(*(np.stack([data[name].swapaxes(0, 1)] * 3) for name in columns)), 0.05)

    for name, variable in variables.items():
        np.testing.assert_allclose(variable.numpy(), data[f"after/acer_model/{name}:0"], atol=1e-6, rtol=0)


def naive_gradients(outputs, theta, average, batch, trust_region):
    """Of the policy's loss and of Q's, in float64. The slopes at the outputs are worked out on paper."""
    (all_probs, all_q), chosen = outputs(theta), np.eye(3)[batch.actions]
    targets, f, q = naive_retrace(all_probs, all_q, batch, 0.99)[..., None], all_probs[:-1], all_q[:-1]
    values, ratios = (f * q).sum(-1, keepdims=True), f / (batch.behaviour + 1e-6)
    weights = chosen * np.minimum(1.5, ratios) * (targets - values)
    weights += f * np.maximum(0, 1 - 1.5 / (ratios + 1e-6)) * (q - values)
    g = weights / (f + 1e-6) - 0.01 * (np.log(f + 1e-6) + f / (f + 1e-6))
    if trust_region:
        k = -outputs(average)[0][:-1] / (f + 1e-6)
        g -= k * np.maximum(0, ((k * g).sum(-1) - 0.05) / ((k * k).sum(-1) + 1e-6))[..., None]
    slopes = np.array([-g, 0.5 * chosen * (q - targets)]) / batch.rewards.size
    changes = np.array([outputs(theta + step) - outputs(theta - step) for step in 1e-6 * np.eye(len(theta))]) / 2e-6
    return np.einsum("wotea,otea->ow", changes[:, :, :-1], slopes)


@pytest.mark.parametrize(("trust_region", "max_grad_norm"), [(True, None), (False, 0.1)])
@unoptimized_graphs()
def test_updates_equal_a_naive_twin(trust_region, max_grad_norm):
    settings = {"alpha": 0.7, "rprop_alpha": 0.9, "rprop_epsilon": 0.01, "max_grad_norm": max_grad_norm}
    model, segments = make_model(value_network=None, trust_region=trust_region, **settings), make_segments(3)
    shapes = [variable.shape for variable in model.optimizer.variables]
    theta = average = flat_weights(model).astype(np.float64)
    mean_square, norms = 1, []
    for batch in (part_of(segments, index) for index in range(3)):

        def outputs(flat, obs=batch.obs):
            parts = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
            w1, b1, w2, b2, w3, b3, w4, b4 = (part.reshape(shape) for part, shape in zip(parts, shapes, strict=True))
            features = np.tanh(np.tanh(obs @ w1 + b1) @ w2 + b2)
            odds = np.exp(features @ w3 + b3)
            return np.array([odds / odds.sum(-1, keepdims=True), features @ w4 + b4])

        of_policy, of_q = naive_gradients(outputs, theta, average, batch, trust_region)
        norms.append(np.linalg.norm([of_policy + of_q, of_policy, of_q], axis=1))
        gradient = (of_policy + of_q) * min(1, (max_grad_norm or np.inf) / norms[-1][0])
        mean_square = 0.9 * mean_square + 0.1 * gradient**2
        theta = theta - 0.2 * gradient / np.sqrt(mean_square + 0.01)
        average = 0.7 * average + 0.3 * theta

    metrics = trainer(model)(segments, 0.2)

    np.testing.assert_allclose(flat_weights(model), theta, atol=2e-6, rtol=0)
    logged = [metrics[name] for name in ("norm_grads", "norm_grads_policy", "norm_grads_q") if name in metrics]
    np.testing.assert_allclose(logged, norms[0] if trust_region else norms[0][:1], rtol=1e-5)
    assert norms[0][0] > 0.1
    policy_loss = metrics["loss_f"] + metrics["loss_bc"]
    total = policy_loss + 0.5 * metrics["loss_q"] - 0.01 * metrics["entropy"]
    assert (metrics["loss_policy"], metrics["loss"]) == pytest.approx((policy_loss, total), abs=1e-6)


@unoptimized_graphs()
def test_any_number_of_batches_equals_a_call_for_each_and_needs_one_trace():
    model, segments = make_model(replay_ratio=1), make_segments(9)
    model.agent.update = mock.Mock(wraps=model.agent.update)
    start, train = model.get_state(), trainer(model)
    metrics = [train(part_of(segments, np.s_[index : index + 1]), 0.05) for index in range(9)]
    stepped = flat_weights(model)
    model.set_state(start)

    assert train(segments, 0.05) == metrics[0]
    np.testing.assert_allclose(flat_weights(model), stepped, atol=1e-6)
    assert model.agent.update.call_count == 1


@unoptimized_graphs()
def test_two_ranks_with_half_of_the_envs_each_equal_one():
    run_on_two_ranks("tests.acer.updates")  # the contract suite runs loops and branches on ranks with XLA
    first, second = (dict(np.load(f"rank-{rank}.npz")) for rank in (0, 1))
    model = make_model(replay_ratio=1)
    metrics = trainer(model)(make_segments(6), 0.05)

    np.testing.assert_equal(first, second)
    np.testing.assert_allclose(first["weights"], flat_weights(model), atol=1e-6)
    for name in ("loss", "norm_grads", "avg_norm_adj"):
        assert first[name] == pytest.approx(metrics[name], rel=1e-5)


def test_time_limits_count_the_value_that_stepping_through_the_episode_gives():
    model, segments, rng = make_model("lstm"), make_segments(3), np.random.default_rng(0)
    cut_short = segments.dones & (rng.random(segments.dones.shape) < 0.6)
    state, last_obs = (rng.standard_normal(shape, np.float32) for shape in ((3, 4, 16), (cut_short.sum(), 4)))
    expected = segments.rewards.copy()
    for (batch, end, env), last in zip(np.argwhere(cut_short), last_obs, strict=True):
        memory = state[batch, env]
        for t in range(end + 1):
            memory = model.step(segments.obs[batch, t, env], S=memory, M=t and segments.dones[batch, t - 1, env])[2]
        expected[batch, end, env] += 0.99 * model.value(last, S=memory)[0]

    rewards = model.bootstrapped_rewards(segments._replace(state=state, cut_short=cut_short, last_obs=last_obs))

    assert cut_short.sum(axis=1).max() > 1
    np.testing.assert_allclose(rewards, expected, atol=1e-5)


@unoptimized_graphs()
def test_a_recurrent_update_starts_from_the_stored_state_and_forgets_at_episode_ends():
    model, state = make_model("lstm"), np.random.default_rng(0).standard_normal((1, 4, 16), np.float32)
    segments = make_segments()._replace(state=state)
    batch, probs, q = part_of(segments, 0), [], []
    memory = batch.state
    for obs, starts in zip(batch.obs, [np.zeros(4, bool), *batch.dones], strict=True):
        probs.append(tf.nn.softmax(model.policy.evaluate(obs, None, memory, starts).outputs))
        _, values, memory, _ = model.step(obs, S=memory, M=starts)
        q.append(values)
    taken = np.take_along_axis(np.array(q[:-1]), batch.actions[..., None], -1)[..., 0]
    errors = naive_retrace(np.array(probs), np.array(q), batch, 0.99) - taken

    metrics = trainer(model)(segments, 0.05)

    assert metrics["loss_q"] == pytest.approx(0.5 * np.mean(errors**2), rel=1e-5)
    assert metrics["avg_norm_k"] == pytest.approx(3**0.5, rel=1e-3)  # so the average policy has the same memory


class Uncopyable(keras.layers.Layer):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def call(self, obs):
        return self.inner(obs)

    def get_config(self):
        raise NotImplementedError


NETWORKS = {
    "model": lambda: keras.Sequential([keras.layers.Dense(5, "tanh"), keras.layers.BatchNormalization()]),
    "uncopyable": lambda: Uncopyable(keras.layers.Dense(5)),
    "closure": lambda: lambda obs, layer=keras.layers.Dense(5): layer(obs),  # noqa: B008
    "cell": lambda: (keras.layers.Dense(5), keras.layers.GRUCell(3)),
    "lstm": lambda: "lstm",
}


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_average_policy_has_weights_of_its_own(kind):
    model, obs = make_model(NETWORKS[kind](), value_network=None, alpha=0.75), tf.ones((2, 4))
    policy, starts = model.policy, tf.zeros(2, tf.bool)
    state = None if model.initial_state is None else tf.ones((1, policy.training_state_width))
    average = tf.function(lambda: model.average.logits(obs, state, starts), autograph=False)

    def move(distance):
        for variable in model.optimizer.variables:
            variable.assign_add(distance * tf.ones_like(variable))
        return policy(obs, state, starts)[0].logits

    at_first, a_quarter_on, _ = move(0), move(0.25), move(0.75)
    np.testing.assert_allclose(average(), at_first, atol=1e-5)
    model.average.follow()
    np.testing.assert_allclose(average(), a_quarter_on, atol=1e-5)


def test_step_gives_q_for_all_actions_and_value_their_mean():
    model, obs = make_model(), np.float32([[1, 2, 3, 4], [0, 0, 1, 0]])
    pd, q = model.policy(tf.constant(obs))
    np.testing.assert_allclose(model.step(obs)[1], q, atol=1e-6)
    np.testing.assert_allclose(model.value(obs), np.sum(tf.nn.softmax(pd.logits) * q, axis=1), atol=1e-6)


def test_inspect_by_hand():
    model = learn("mlp", Counter(), total_timesteps=0, num_layers=0, preset=False)
    model.policy_head.head.set_weights([np.log([[1, 3]]), np.zeros(2)])
    model.value_head.set_weights([np.array([[5, 10]]), np.zeros(2)])
    found = model.inspect([2.0], action=1)
    np.testing.assert_allclose([found.probabilities, found.q_values], [[0.1, 0.9], [10, 20]], rtol=1e-6)
    assert (found.value, found.log_prob) == pytest.approx((19, np.log(0.9)), abs=1e-5)


def test_the_average_is_saved_and_restarts_from_a_file_that_has_none():
    model, other = make_model(), make_model()
    model.optimizer.variables[0].assign_add(tf.ones((4, 8)))
    model.average.follow()
    model.save("model")
    write_model("policy", {name: part for name, part in model.get_state().items() if name != "average"})

    other.load("model")
    np.testing.assert_equal(other.average.get_state(), model.average.get_state())
    assert not np.allclose(other.average.get_state()["weights"], other.average.current())
    other.load("policy")
    np.testing.assert_equal(other.average.get_state()["weights"], model.average.current().numpy())
