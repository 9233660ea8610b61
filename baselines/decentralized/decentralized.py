"""Decentralised training, as in Acme (Hoffman et al., 2020, arXiv:2006.00979): each agent sees only its own moves."""

import inspect
from typing import Any

from baselines import deepq, ippo, kit, ppo2, sac, td3
from baselines.ippo.learner import Learner as PpoLearner

from . import defaults
from .learners import DqnLearner, ReplayLearner, Replays, SacLearner, Td3Learner

STEPS_IN_AN_UPDATE = 32
# By loop, so that the variants of each are among them.
LEARNERS = {
    inspect.unwrap(algorithm.learn): learner
    for algorithm, learner in (
        (ppo2, PpoLearner),
        (ippo, PpoLearner),
        (sac, SacLearner),
        (td3, Td3Learner),
        (deepq, DqnLearner),
    )
}


class LatestMetrics:
    """Learners have their own periods, and a row shows the last update of each."""

    def __init__(self) -> None:
        self.values: kit.Metrics = {}

    def get_state(self) -> kit.State:
        return dict(self.values)

    def set_state(self, state: kit.State) -> None:
        self.values = dict(state)


def of_run_only(given: dict[str, Any]) -> dict[str, Any]:
    known = inspect.signature(learn).parameters
    for name in (x for x in given if x not in known or (x == "network" and given[x] != "mlp")):
        example = f'{{"*": {{"alg": "ppo2", "{name}": ...}}}}'
        raise kit.UsageError(f"decentralized has no option {name} of its own. Give it in agents, as in {example}.")
    return given


@kit.algorithm("decentralized", kit.Team, presets=defaults, plays_games=True, prepare=of_run_only)
def learn(
    *,
    network: Any = "mlp",
    env: Any,
    total_timesteps: kit.Natural,
    agents: dict[Any, Any] | None = None,
    team_reward: bool = False,
    self_play: bool = False,
    sides: dict[str, Any] | None = None,
    pool_size: kit.Count = 20,
    pool_share: kit.Fraction = 0.8,
    snapshot_interval: kit.Count | None = None,
    normalize: bool = True,
    log_interval: kit.Count = 2048,
    **network_kwargs: Any,
) -> kit.Team:
    """Train each agent of a PettingZoo env with an algorithm of its own, and return the team.

    Args:
        network: Is chosen for each agent, in its entry of agents.
        agents: From agents' names, or patterns such as red_*, to their players: an algorithm's name, a dict with alg
            and its options, {"model": path} for a frozen model, "random", or in Python a model or a function of
            the observation. By default each agent has ppo2.
    """
    run = kit.current_run()
    lineup, learners = kit.Lineup(run), []
    players = kit.AgentMap(lineup, agents or {"*": "ppo2"})
    for entry in players.learners:
        if (kind := LEARNERS.get(inspect.unwrap(entry.learn))) is None:
            raise kit.UsageError(
                f"{entry.algorithm.name} can't train {entry.name}. Use ppo2, ippo, mappo, sac, td3, deepq or a "
                "variant of one."
            )
        learners.append(kind(lineup, *players.add(entry, kind.usable)))
    collector, latest = lineup.collector(), run.track("metrics", LatestMetrics(), shared=True)
    if replays := [learner for learner in learners if isinstance(learner, ReplayLearner)]:
        run.track("replay", Replays(replays))

    for _ in run.updates(run.env.num_envs * STEPS_IN_AN_UPDATE, log_interval=log_interval):
        first = (run.update - 1) * STEPS_IN_AN_UPDATE + 1
        for step in range(first, first + STEPS_IN_AN_UPDATE):
            collector.play(1)
            for learner in learners:
                latest.values |= learner.learn() if step % learner.period == 0 else {}
        run.log(latest.values | collector.finish())
    names = {learner.streams.member.name for learner in learners} if run.has_steps else set()
    for name in sorted(names - {key.rpartition("/")[0] for key in latest.values}):
        run.say(f"Warning: {name} made too few moves to learn. Train longer, or lower its nsteps or learning_starts.")
    return run.model  # type: ignore[return-value]
