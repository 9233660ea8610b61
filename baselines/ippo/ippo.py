"""Independent PPO (de Witt et al., 2020, arXiv:2011.09533): each agent of each env is a row of PPO's batch."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from baselines import kit

from . import defaults
from .agent import Agent
from .learner import Learner


@kit.algorithm("ippo", Agent, presets=defaults, plays_games=True)
def learn(
    *,
    network: Any = None,
    env: Any,
    total_timesteps: kit.Natural,
    groups: Literal["like", "each"] | dict[str, Any] = "like",
    agent_ids: bool = True,
    team_reward: bool = False,
    self_play: bool = False,
    sides: dict[str, Any] | None = None,
    pool_size: kit.Count = 20,
    pool_share: kit.Fraction = 0.8,
    snapshot_interval: kit.Count | None = None,
    nsteps: kit.Count = 128,
    lr: kit.Scheduled = 5e-4,
    gamma: kit.Fraction = 0.99,
    lam: kit.Fraction = 0.95,
    noptepochs: kit.Count = 15,
    nminibatches: kit.Count = 1,
    cliprange: kit.Scheduled = 0.2,
    cliprange_vf: kit.Positive | Callable[[float], float] | Literal[False] | None = None,
    ent_coef: float | Callable[[float], float] = 0.01,
    vf_coef: kit.NonNegative = 1.0,
    max_grad_norm: kit.Positive | None = 10.0,
    target_kl: kit.Positive | None = None,
    normalize: bool = True,
    normalize_values: bool = True,
    sequence_length: kit.Count = 10,
    log_interval: kit.Count = 1,
    save_interval: kit.Natural = 0,
    value_network: kit.ValueNetwork = None,
    critic_keys: Sequence[str] = (),
    **network_kwargs: Any,
) -> kit.Team:
    """Train the agents of a PettingZoo env with PPO, and return the team.

    Args:
        groups: The agents that share a network: like for those with equal spaces, each for none, or a dict from
            names to lists of agents or patterns such as red_*.
        nsteps: Steps of each env between updates. In a turn-based env a step is one agent's move.
        noptepochs: Passes over each update's moves.
        nminibatches: Minibatches in an epoch.
        cliprange: How far the probability ratio may move from 1 and still be rewarded, or a function of f.
        cliprange_vf: How far a value may move in an update, or a function of f. None uses cliprange, and
            False turns value clipping off.
        ent_coef: Weight of the entropy bonus, or a function of f.
        target_kl: Ends an update early, at the first minibatch whose approxkl exceeds 1.5 times this.
        normalize_values: Whether the critic predicts returns that are standardised by their moving moments.
        sequence_length: An agent's moves through which a recurrent network's gradient flows.
        log_interval: Updates between log rows.
        value_network: The critic's network. By default a copy of the policy's, and with shared the same one.
    """
    run = kit.current_run()
    lineup, options = kit.Lineup(run), run.arguments
    learners = [
        Learner(lineup, lineup.add_learner(name, agents, options), options)
        for name, agents in lineup.groups(groups).items()
    ]
    if not any(learner.policy.training_state_width for learner in learners):
        run.refuse(["sequence_length"], "applies only to recurrent networks. Choose one, or leave it out.")
    collector = lineup.collector(**{name: options[name] for name in learners[0].streams.member.model.agent.kept})

    for number in run.updates(run.env.num_envs * nsteps):
        collector.play(nsteps)
        for learner in learners:
            run.log(learner.learn())
        run.log(collector.finish(), write=number == 1 or number % log_interval == 0)
    return run.model  # type: ignore[return-value]
