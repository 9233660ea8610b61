"""Whole runs with hindsight."""

from unittest import mock

import gymnasium
import numpy as np
import pytest

import baselines
from baselines import crossq, deepq, kit, sac, td3, tqc
from baselines.__main__ import main
from baselines.common.vec_env import VecFrameStack, VecNormalize
from baselines.kit.testing import Contract
from tests.export.comparing import run_saved_model
from tests.her.envs import DiscreteBitFlip
from tests.hindsight.envs import Trail
from tests.hindsight.support import replay_after, trails
from tests.rank_pair import run_on_two_ranks
from tests.support import read_rows

BITS, POINT = "tests.her.envs:DiscreteBitFlip-v0", "tests.her.envs:Point-v0"


@pytest.mark.parametrize(("replay_k", "low", "high"), [(4, 0.8, 1), (0, 0, 0.1)])
def test_flipping_bits_takes_hindsight(replay_k, low, high):
    quick = {"num_env": 8, "lr": 3e-3, "target_network_update_freq": 128, "learning_starts": 500, "gradient_steps": 4}
    keywords = {"env_kwargs": {"bits": 10}, "hindsight": "future", "replay_k": replay_k, "seed": 0}
    model = deepq.learn(env=BITS, total_timesteps=8000, **keywords, **quick)
    assert low <= baselines.evaluate(model, None, 50, seed=0).successes.mean() <= high


def test_a_resume_is_exact_with_priorities_normalisation_and_a_full_ring(tmp_path):
    small = {"num_hidden": 8, "hiddens": [], "batch_size": 8, "learning_starts": 32, "buffer_size": 70, "num_env": 2}
    keywords = {"env": "tests.hindsight.envs:Trail-v0", "hindsight": "episode", "prioritized_replay": True}
    Contract(deepq.learn, tmp_path, 256, **keywords, **small).check_resuming()


def test_a_bare_flag_brings_the_preset_and_gives_a_model_that_takes_the_dict():
    small = ["--num_timesteps=48", "--learning_starts=24", "--num_hidden=8", "--batch_size=8"]
    main(["train", "--alg=td3", f"--env={POINT}", "--hindsight", "--log_path=run", *small])
    assert np.isfinite(float(read_rows("run/progress.csv")[-1]["loss/critic_loss"]))
    model = baselines.load("run")
    assert model.settings["tau"] == td3.defaults.with_hindsight()["tau"]
    assert model.spec.normalizer.gamma == 0.917  # for episodes of 12 steps
    baselines.export(model, "exported", format="savedmodel")
    obs, _ = gymnasium.make(POINT).reset(seed=0)
    exported = run_saved_model("exported")({f"observation_{key}": part[None] for key, part in obs.items()})
    np.testing.assert_allclose(exported["action"][0], model.predict(obs)[0], atol=1e-5)


def test_ranks_learn_together_before_one_has_finished_an_episode():
    run_on_two_ranks("tests.hindsight.ranks")


@pytest.mark.parametrize("alg", [sac, tqc, crossq])
def test_the_other_algorithms_pass_both_options_on(alg):
    with mock.patch.object(kit.Run, "replay", side_effect=InterruptedError) as replay, pytest.raises(InterruptedError):
        alg.learn(env=POINT, total_timesteps=0, hindsight="final", replay_k=2, num_layers=0)
    assert replay.call_args.kwargs == {"hindsight": "final", "replay_k": 2}


class Unjudged(Trail):
    compute_reward = None


class OwnNormalizer(VecNormalize):
    pass


@pytest.mark.parametrize(
    ("env", "keywords", "message"),
    [
        (lambda: "CartPole-v1", {}, "needs a goal env.*Leave out hindsight"),
        (lambda: gymnasium.wrappers.FlattenObservation(Trail()), {}, "any wrapper that hides those keys"),
        (Unjudged, {}, "compute_reward.*Add that method, or leave out hindsight"),
        (lambda: BITS, {"frame_stack": 2}, "Leave out frame_stack"),
        (lambda: VecFrameStack(trails(Trail), 2), {}, "Leave out frame_stack"),
        (lambda: OwnNormalizer(trails(Trail)), {}, "before they were normalised"),
        (Trail, {"n_step": 3}, "Set n_step to 1"),
        (Trail, {"hindsight": "past"}, "must be 'future' or 'final' or 'episode'"),
        (Trail, {"hindsight": None, "replay_k": 8}, "replay_k counts the new goals of hindsight, which is off"),
    ],
)
def test_refusals_come_before_the_run_has_a_folder(env, keywords, message, tmp_path):
    with pytest.raises(kit.UsageError, match=message):
        replay_after(env(), 30, log_path="run", **keywords)
    assert not (tmp_path / "run").exists()


def test_a_wrapper_that_changes_rewards_gets_one_warning():
    with pytest.warns(UserWarning, match=r"A step paid \[-3.\], and compute_reward gives \[-1.\]") as caught:
        replay_after(gymnasium.wrappers.TransformReward(DiscreteBitFlip(), lambda reward: 3 * reward), 40)
    assert len(caught) == 1
