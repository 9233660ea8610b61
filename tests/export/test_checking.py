"""The check that export makes refuses a wrong file, and excuses only what rounding explains."""

import numpy as np
import pytest
from gymnasium import spaces

from baselines import UsageError
from baselines._export.checking import Check
from baselines._export.signature import Signature
from baselines.common.policies import build_policy
from tests.envs import Noise

VECTOR = spaces.Box(-2, 2, (3,))


def policy_for(actions, network="mlp", masks_actions=False, **options):
    policy = build_policy(Noise(VECTOR, actions), network, **options)()
    policy.spec.masks_actions = masks_actions
    return policy


def verdict(policy, spoil_inputs=lambda inputs: {}, spoil_outputs=lambda outputs: {}):
    """On a file that is `predict`, but for the entries that the two functions replace."""

    def run(inputs):
        inputs = inputs | spoil_inputs(inputs)
        actions, state = policy.predict(
            inputs["observation"], state=inputs.get("state"), action_mask=inputs.get("action_mask")
        )
        outputs = signature.named_actions(actions) | {"next_state": state}
        return outputs | spoil_outputs(outputs)

    signature = Signature(policy.spec, policy.state_width)
    return Check(policy, signature).passed_by(run)


def test_wrong_numbers_shapes_and_states_are_refused():
    policy = policy_for(VECTOR, "lstm", nlstm=4)
    assert verdict(policy, spoil_outputs=lambda o: {"action": o["action"] + 1e-6}).endswith("64 made-up observations.")
    for spoil, finding in [
        (lambda o: {"action": o["action"] + 1e-3}, "action differs for 64 of 64 observations, by up to 0.001"),
        (lambda o: {"action": o["action"] * np.nan}, "action differs"),
        (lambda o: {"action": o["action"][:1]}, r"for 2 observation\(s\) it gives float32\[1, 3\]"),
        (lambda o: {"action": np.float64(o["action"])}, "it gives float64"),
        (lambda o: {"next_state": o["next_state"] * 0.99}, "next_state differs"),
    ]:
        with pytest.raises(UsageError, match=finding):
            verdict(policy, spoil_outputs=spoil)
    with pytest.raises(UsageError, match="differs"):
        verdict(policy, lambda inputs: {"state": None})


def with_scores(policy, scores):
    head = policy.pdtype.head
    head.kernel.assign(np.zeros(head.kernel.shape))
    head.bias.assign(np.array(scores))
    return policy


def always(action):
    return lambda outputs: {"action": np.zeros_like(outputs["action"]) + np.array(action, outputs["action"].dtype)}


@pytest.mark.parametrize(
    ("space", "scores", "tied", "wrong"),
    [
        (spaces.Discrete(3, start=5), [1, 1 - 1e-6, 0.999], 6, [7, 9, 3]),
        (spaces.MultiDiscrete([2, 2]), [0, 1, 1, 1 - 1e-6], [1, 1], [[0, 1]]),
        (spaces.MultiBinary(2), [1, 1e-7], [1, 0], [[0, 1], [1, 2]]),
    ],
)
def test_only_a_near_tie_is_excused_and_it_is_reported(space, scores, tied, wrong):
    policy = with_scores(policy_for(space, num_layers=0), scores)
    assert "but for 64 where the best actions are tied" in verdict(policy, spoil_outputs=always(tied))
    for action in wrong:
        with pytest.raises(UsageError, match="action differs for 64"):
            verdict(policy, spoil_outputs=always(action))


def test_each_part_of_a_tuple_is_judged_by_its_own_scores():
    space = spaces.Tuple([spaces.Discrete(2), spaces.Box(-9, 9, (1,)), spaces.Discrete(2)])
    policy = with_scores(policy_for(space, num_layers=0), [1, 0, 0.5, 1, 1 - 1e-6])
    assert "tied" in verdict(policy, spoil_outputs=lambda o: {"action_2": o["action_2"] + 1})
    for name in ("action_0", "action_1"):
        with pytest.raises(UsageError, match=f"{name} differs for 64"):
            verdict(policy, spoil_outputs=lambda o, name=name: {name: o[name] + 1})


def test_a_forbidden_action_is_no_tie():
    policy = with_scores(policy_for(spaces.Discrete(3), masks_actions=True, num_layers=0), [1, 1, 1])
    assert "tied" not in verdict(policy)
    with pytest.raises(UsageError, match="action differs"):
        verdict(policy, spoil_outputs=always(0))


def test_a_model_that_gives_nan_is_refused():
    with pytest.raises(UsageError, match="NaN or infinite"):
        verdict(with_scores(policy_for(spaces.Discrete(2), num_layers=0), [np.nan, 0]))
