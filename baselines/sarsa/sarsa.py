"""True online SARSA(lambda) (van Seijen et al., 2016, arXiv:1512.04087), with tiles or a Fourier basis."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

from baselines import kit

from . import defaults
from .agent import Agent, LinearPolicy
from .features import MOST_TILED_NUMBERS, Inputs, highest_order
from .traces import Trace, Traces

USUAL_TILES = 8


@kit.algorithm("sarsa", Agent, presets=defaults)
def learn(
    *,
    env: Any,
    total_timesteps: kit.Natural,
    features: Literal["tiles", "fourier"] | None = None,
    tiles: kit.Count = USUAL_TILES,
    tilings: kit.Count = USUAL_TILES,
    order: kit.Count | None = None,
    lr: kit.Scheduled = 0.2,
    gamma: kit.Fraction = 0.99,
    lam: kit.Fraction = 0.9,
    epsilon: kit.Fraction | Callable[[float], float] = 0.05,
    survey_steps: kit.Natural = 1000,
    nsteps: kit.Count = 100,
    log_interval: kit.Count = 10_000,
    mask_actions: bool = False,
) -> kit.Model:
    """Learn linear Q-values for Discrete actions and a few observed numbers, and return the model.

    Args:
        features: Those of the Box numbers. By default up to four get tiles, and more get fourier.
        tiles: Cells of a tiling along each number.
        tilings: Grids of tiles, each shifted a little.
        order: The highest frequency of the Fourier basis. By default 3, or less where that gives too many terms.
        lr: The step size times the number of tilings: the share of an error that one step corrects, at most. Or a
            function of f, which falls from 1 to 0 over the run.
        lam: The decay of the trace. 0 is one-step SARSA.
        epsilon: The rate of random actions, or a function of f.
        survey_steps: The most random steps at the start, which measure the range of numbers whose bounds are missing
            or far too wide. With 0 all bounds are trusted.
        nsteps: Steps of each env between a run's chores, such as averaging the ranks' weights. Each step is learned
            from at once.
    """
    run = kit.current_run()
    current_lr, current_epsilon = run.schedule("lr", lr), run.schedule("epsilon", epsilon)
    agent = run.build(**settle_features(run, features, tiles, tilings, order))
    policy, survey, ranks = agent.policy, agent.survey, run.communicator
    refuse_what_is_for_networks(run)
    if not (survey_steps or survey.is_bounded.all()):
        raise kit.UsageError("With survey_steps=0 every observed number needs finite bounds. Leave that option out.")
    collector = run.collector(keeps_raw=False)
    traces = run.track("traces", Traces(Trace(policy.features.width) for _ in range(run.env.num_envs)))
    share = run.arguments["mpi_rank_weight"] / sum(ranks.gather(run.arguments["mpi_rank_weight"]))

    for _ in run.updates(nsteps * run.env.num_envs, log_interval=log_interval):
        policy.epsilon = current_epsilon()
        if run.options.callbacks:  # they may have changed the variables
            policy.refresh()
        survey.is_over |= not survey_steps
        if not survey.is_over:  # all values are still 0, so the actions are random
            steps = collector.steps(lambda obs: policy.act(obs, run.rng, collector.mask), nsteps)
            survey.add(np.concatenate(ranks.gather(np.concatenate([step["obs"] for step in steps]))), survey_steps)
            policy.scale.assign(survey.scale())
            policy.refresh()
            if run.steps >= run.total_steps:
                run.say("Warning: the run ended in its survey, and has learned nothing. Raise total_timesteps.")
            continue
        alpha = current_lr() * policy.features.rates
        with np.errstate(over="ignore", invalid="ignore"):  # the loss reports it
            errors = [*learn_online(collector, policy, traces, run.rng, nsteps, alpha, gamma, lam)]
            loss = ranks.sum(np.array([share * np.square(errors or 0).mean()])).item()
        if ranks.size > 1:
            policy.table = ranks.sum(share * policy.table)
        policy.q_weights.assign(policy.table)
        run.log({"loss": loss, "epsilon": policy.epsilon})
    return run.model


def learn_online(
    collector: kit.Collector,
    policy: LinearPolicy,
    traces: Traces,
    rng: np.random.Generator,
    nsteps: int,
    *rule: Any,
) -> Iterator[float]:
    """Step the envs, learn from each step once the next action is chosen, and give the TD errors.

    `rule` has the last arguments of `Trace.learn`.
    """

    def act(obs: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        actions, (rows, values) = policy.pairs(obs, collector.mask, rng)
        return actions, {"rows": rows, "values": values}

    for step in collector.steps(act, nsteps):
        for index, trace in enumerate(traces):
            taken = step["rows"][index], step["values"][index]
            if trace.waiting is not None:
                yield trace.learn(policy.table, taken, *rule)
            trace.waiting, trace.reward = taken, float(step["rewards"][index])
            if step["is_last"][index]:
                following = None
                if not step["is_terminal"][index]:  # cut short: the action that it would have taken next
                    mask = None if step["next_mask"] is None else step["next_mask"][index, None]
                    rows, values = policy.pairs(step["next_obs"][index, None], mask, rng)[1]
                    following = rows[0], values[0]
                yield trace.learn(policy.table, following, *rule)
                trace.clear()


def settle_features(run: kit.Run, features: str | None, tiles: int, tilings: int, order: int | None) -> kit.State:
    """The agent's settings."""
    kit.action_count(run.spec)
    if run.spec.normalizer is not None:
        raise kit.UsageError(
            "sarsa scales observations itself, and needs that scale to stay fixed. Leave out normalize or VecNormalize."
        )
    size = len(Inputs(run.spec).columns)
    if not size:
        if features == "fourier" or (tiles, tilings, order) != (USUAL_TILES, USUAL_TILES, None):
            raise kit.UsageError("Discrete observations get a plain table. Leave out the options of the features.")
    elif features is None and (tiles, tilings) == (USUAL_TILES, USUAL_TILES) and (order or size > MOST_TILED_NUMBERS):
        features = "fourier"
    if features == "fourier":
        run.refuse(["tiles", "tilings"], "has no effect on the Fourier basis. Leave it out.")
        order = order or highest_order(size)
    else:
        run.refuse(["order"], "has no effect on tiles. Leave it out.")
    settings = {"features": features or "tiles", "tiles": tiles, "tilings": tilings, "order": order}
    run.arguments.update(settings)
    return settings


def refuse_what_is_for_networks(run: kit.Run) -> None:
    """A plain mlp passes: it is what the run records where no network is given, and what a resume repeats."""
    if run.network.description != kit.Network("mlp").description:
        raise kit.UsageError("sarsa has no network. Leave out network and its options, and see features.")
    for name in ("optimizer", "weight_decay"):
        if run.arguments[name]:
            raise kit.UsageError(f"sarsa has no network, and its own rule of learning. Leave out {name}.")
