"""What a run's optimisers get from its shared keywords."""

from collections.abc import Callable
from typing import Any

from baselines._errors import UsageError
from baselines._tensor.building import Surroundings
from baselines._tensor.gradients import RankMean
from baselines._tensor.optimizers import keras_optimizer
from baselines._training.keywords import RATE_NAME
from baselines._training.setup import Setup


def surroundings_of(setup: Setup, restarts: list[Callable[[], None]], summaries: dict[str, Any]) -> Surroundings:
    """It adds to `summaries` what a resume has to compare."""
    arguments, given = setup.arguments, setup.given
    chosen, ranks = arguments["optimizer"], RankMean(setup.communicator, arguments["mpi_rank_weight"])
    sets_rate = not isinstance(chosen, str | None) and not any(map(RATE_NAME.search, given))
    if not isinstance(chosen, str | None):
        earlier = setup.restored.run["settings"] if setup.restored else {}
        sets_rate = sets_rate and earlier.get("optimizer_sets_rate", True)  # a resume may leave out its lr
        summaries["optimizer_sets_rate"] = sets_rate
    if sets_rate and given.get("lrschedule", "constant") != "constant":
        raise UsageError("lrschedule scales lr, and the optimiser has its own rate. Give lr too, or leave it out.")
    decay = arguments["weight_decay"] or 0
    if decay and not isinstance(chosen, str | None):
        raise UsageError("weight_decay doesn't reach an optimiser object. Set the optimiser's own weight_decay.")
    optimizer = keras_optimizer(chosen, decays_elsewhere=arguments["weight_decay"] is not None)
    return Surroundings(setup.algorithm.name, ranks, optimizer, sets_rate, restarts, decay)
