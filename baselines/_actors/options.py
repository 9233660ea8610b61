"""The options of an algorithm that has actors."""

from dataclasses import dataclass

from baselines._arguments import Count, Natural, Positive, options_of


@dataclass(frozen=True, kw_only=True)
class ActorOptions:
    """For every such algorithm.

    Args:
        actors: Of the MPI ranks, how many act. The others learn. num_env is then for each actor.
        central_inference: Whether the learners choose the actors' actions, so that those hold no network.
        lag: Updates by which the weights that act are older than those that learn. By default 1 with actors, so that
            both sides work at once, and otherwise 0.
    """

    actors: Natural = 0
    central_inference: bool = False
    lag: Natural | None = None


@dataclass(frozen=True, kw_only=True)
class LimiterOptions:
    """For those with a replay.

    Args:
        actor_steps: Steps of each env in an update, which actors take with the same weights and send at once. By
            default 16 with actors, or more if train_freq needs that.
        samples_per_insert: How often the learners draw an item for each that the replays get. It takes the place of
            train_freq.
        error_buffer: The samples by which acting or learning may run ahead of that ratio. By default the lag decides.
    """

    actor_steps: Count | None = None
    samples_per_insert: Positive | None = None
    error_buffer: Positive | None = None


OPTIONS = {
    None: {},
    "rollouts": options_of(ActorOptions),
    "replay": options_of(ActorOptions) | options_of(LimiterOptions),
}
"""By what the actors are for."""
