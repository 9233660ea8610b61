import gymnasium
import numpy as np
import pytest

from baselines import UsageError, bc, cql, kit
from baselines._demos import own_layout
from baselines._demos.sb2_layout import as_transitions
from baselines.gail.absorbing import ending_rate
from tests.demos.support import balance_pole, played


def write(lengths=(2, 4, 3), **changes):
    """As generate_expert_traj does for Discrete spaces. Each observation is its row's number."""
    rows = np.arange(sum(lengths))
    arrays = {"obs": rows[:, None], "actions": rows[:, None] % 2, "rewards": rows * 1.0}
    arrays |= {"episode_starts": np.isin(rows, np.cumsum([0, *lengths])), "episode_returns": np.zeros(len(lengths))}
    np.savez("sb2.npz", **{name: array for name, array in (arrays | changes).items() if array is not None})
    return kit.read_demonstrations("sb2.npz")


def test_steps_and_episodes_are_read_and_fit_discrete_spaces():
    found = kit.Examples(write(), kit.EnvSpec(gymnasium.spaces.Discrete(9), gymnasium.spaces.Discrete(2)))
    assert found.obs(np.arange(9)).argmax(1).tolist() == list(range(9)) and found.samples.tolist() == [0, 1] * 4 + [0]
    assert found.demos.lengths.tolist() == [2, 4, 3] and found.demos.returns.tolist() == [1, 14, 21]
    with pytest.raises(UsageError, match="her needs next_observations"):
        found.require(["next_observations"], "her")


@pytest.mark.parametrize(
    ("changes", "limit", "bootstraps", "dropped", "terminal"),
    [
        ({}, 4, True, [5], [1, 8]),
        ({}, 9, True, [], [1, 5, 8]),
        ({}, None, False, [], [1, 5, 8]),
        ({"episode_returns": None}, 4, True, [5, 8], [1]),
        ({"episode_returns": [1, 14]}, 4, True, [5, 8], [1]),
        ({"terminals": np.arange(9) == 5}, None, True, [1, 8], [5]),
    ],
)
def test_only_terminated_episodes_keep_their_last_step(changes, limit, bootstraps, dropped, terminal):
    demos = as_transitions(write(**changes), limit, bootstraps)
    rows = demos.observations.ravel()
    assert rows.tolist() == demos.rewards.tolist() == [row for row in range(9) if row not in dropped]
    assert rows[demos.terminals].tolist() == terminal and demos.lengths.sum() == len(rows)
    assert (demos.next_observations.ravel() == rows + 1)[~demos.terminals].all()


@pytest.mark.parametrize(
    ("lengths", "limit", "cause"),
    [
        ((2, 4), None, "no time limit"),
        ((2, 4), 3, "4 steps, beyond the env's time limit of 3"),
        ((200, 17), 500, "200 steps may have met another time limit"),
        ((7, 7, 3), 500, "7 steps may have met another time limit"),
    ],
)
def test_endings_that_cannot_be_told_are_refused(lengths, limit, cause):
    with pytest.raises(UsageError, match=f"Stable-Baselines 2.*{cause}"):
        as_transitions(write(lengths), limit, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"obs": np.array([f"images/{row}.jpg" for row in range(9)])}, "holds file names"),
        ({"episode_starts": None}, "has no episode_starts"),
        ({"episode_starts": np.arange(9) == 8}, "true for the first step"),
        ({"episode_starts": np.ones(10, bool)}, "episodes of its 9 actions"),
        ({"rewards": np.ones(8)}, "9 actions, 8 rewards"),
    ],
)
def test_bad_files_are_refused(changes, message):
    with pytest.raises(UsageError, match=message):
        write(**changes)


def test_the_algorithms_get_the_transitions_that_were_played(monkeypatch):
    """The first episode times out and the second falls over. The file of ours beside it loses nothing."""
    env, steps = gymnasium.make("CartPole-v1", max_episode_steps=20), iter(range(99))
    true = played(env, lambda obs: balance_pole(obs) if next(steps) < 20 else 0, 2)
    write(true.lengths, obs=true.observations, actions=true.actions[:, None], rewards=true.rewards)
    own_layout.write("ours.npz", true)
    made, read = [], kit.read_examples
    for module in (kit, kit.offline):
        monkeypatch.setattr(module, "read_examples", lambda *args: made.append(read(*args)) or made[-1])
    small = {"env": env, "num_hidden": 4, "seed": 0, "preset": False, "expert_path": ["sb2.npz", "ours.npz"]}
    cql.learn(total_timesteps=2, gradient_steps=2, cloning_steps=0, **small)
    bc.learn(total_timesteps=2, gradient_steps=2, rcal_coef=0.1, **small)
    rows = np.r_[:19, 20 : len(true), : len(true)]
    for examples in made:
        goes_on = examples.discounts(np.arange(len(examples)), 1, True) > 0
        assert goes_on.tolist() == (~true.terminals[rows]).tolist() and (~goes_on).sum() == 2
        assert np.array_equal(examples.demos.next_observations[goes_on], true.next_observations[rows][goes_on])
    assert len(made) == 2
    rate = ending_rate(kit.Examples("sb2.npz", kit.EnvSpec.of(env)), True, 20)
    assert rate == 1 / len(true)
