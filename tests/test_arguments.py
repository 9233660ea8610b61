import pytest

from baselines import UsageError, acer
from baselines._arguments import Seed, conform
from baselines._demos.episodes import recorded_episode
from baselines._flag_values import parse_value
from baselines.kit import ExpertPath


def test_a_message_offers_no_private_class():
    demos = recorded_episode("demos", [[0.0]], [1])
    assert conform("expert_path", demos, ExpertPath | None) is demos
    with pytest.raises(UsageError, match="expert_path must be text or a path or a list or None, not 3"):
        conform("expert_path", 3, ExpertPath | None)


def test_a_number_beyond_floats_is_refused_like_any_other():
    with pytest.raises(UsageError, match="--seed must be a whole number from 0 to"):
        parse_value("--seed", "9" * 400, Seed)


def test_a_default_is_saved_as_the_same_number_would_be_if_given(tmp_path):
    for name, keywords in {"default": {}, "given": {"max_grad_norm": 10, "delta": 1}}.items():
        acer.learn(env="CartPole-v1", total_timesteps=0, seed=0, **keywords).save(tmp_path / name)
    assert (tmp_path / "default").read_bytes() == (tmp_path / "given").read_bytes()
