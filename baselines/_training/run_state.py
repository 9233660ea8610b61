"""All that a run carries from one update to the next, besides its model and its counters."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from baselines import logger
from baselines._envs.global_random import get_global_random_state, set_global_random_state
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import launcher_rank
from baselines._storage.state_file import State
from baselines._training.callbacks import CallbackStates
from baselines._training.checkpointing import Restored
from baselines._training.episodes import EpisodeStatistics
from baselines._training.infos import InfoMeans, fits_checkpoint
from baselines._training.periodic_evaluation import PeriodicEvaluation
from baselines.common.vec_env._episode_record import Outcome

RESERVED = (
    *("rng", "global_random", "env", "episodes", "evaluation", "settings", "seed", "ranks", "update", "steps"),
    *("total_steps", "is_mid_update", "elapsed", "logs", "path", "info_means", "callbacks", "unwritten"),
)
"""The entries of a checkpoint that no tracked object can have as its name."""


@dataclass
class RunState:
    """`own` and `shared` are the objects that `Run.track` got. The env is stepped if there is a collector."""

    seed: int
    rng: np.random.Generator
    communicator: Communicator
    env: Any
    episodes: EpisodeStatistics
    infos: InfoMeans
    callbacks: CallbackStates
    evaluation: PeriodicEvaluation = field(init=False)
    own: dict[str, Any] = field(default_factory=dict)
    shared: dict[str, Any] = field(default_factory=dict)
    has_actors: bool = False

    @property
    def steps_env(self) -> bool:
        return "collector" in self.own

    def begin(self, seed: int | None) -> None:
        """Start new episodes."""
        obs = self.env.start(seed)
        for part in self.own.values():
            if hasattr(part, "begin"):
                part.begin(obs)

    def of_all_ranks(self) -> State:
        """With rank 0's callbacks, for a resume on another number of ranks."""
        parts = {"episodes": self.episodes, "evaluation": self.evaluation, **self.shared}
        parts |= {"info_means": self.infos, "callbacks": self.callbacks}
        return {name: part.get_state() for name, part in parts.items()}

    def of_this_rank(self) -> State:
        own = {"rng": self.rng.bit_generator.state, "global_random": get_global_random_state()}
        own |= {"callbacks": self.callbacks.get_state(), "unwritten": _unwritten_values()}
        own |= {name: part.get_state() for name, part in self.own.items() if name != "replay"}
        return own | ({"env": self.env.get_state()} if self.steps_env else {})

    def of_replay(self) -> State | None:
        return self.own["replay"].get_state() if "replay" in self.own else None

    def restore(self, restored: Restored) -> tuple[Outcome, bool]:
        """How the envs of all ranks came back, and whether the replay is lost. All ranks call it."""
        shared, own, ranks = restored.run, restored.rank, self.communicator
        for name, part in {"episodes": self.episodes, "evaluation": self.evaluation, **self.shared}.items():
            part.set_state(shared[name])
        self.infos.set_state(shared.get("info_means", {}))
        self.callbacks.set_state((own or shared).get("callbacks", {}))
        replay_is_lost = any(ranks.gather("replay" in self.own and restored.replay is None))
        if "replay" in self.own and not replay_is_lost:  # ranks that went on differently would fall out of step
            self.own["replay"].set_state(restored.replay)
        is_between_updates = not shared.get("is_mid_update")
        for name, part in self.own.items():
            if own is not None and name in own and (is_between_updates or not hasattr(part, "begin")):
                part.set_state(own[name])
        envs = Outcome(can_go_on=not self.steps_env)
        if self.steps_env and own is not None:
            envs = Outcome(self.env.set_state(own["env"]) and is_between_updates, self.env.lost)
        begins = not envs.can_go_on
        if self.has_actors:  # all learners need equally many rounds under way
            begins = any(ranks.gather(begins))
        if begins:  # new episodes then start, from a seed that no other rank or resume uses
            self.begin(int(np.random.default_rng([self.seed, shared["steps"]]).integers(2**30)))
        envs += Outcome(lost=self.evaluation.lost)
        if own is None:
            self.rng.bit_generator.state = np.random.PCG64([self.seed, launcher_rank(), shared["steps"]]).state
        else:
            self.rng.bit_generator.state = own["rng"]
            set_global_random_state(own["global_random"])
            for key, (value, count) in own.get("unwritten", {}).items():
                logger.logkv(key, value)
                if count:
                    logger.get_current().name2cnt[key] = count
        return sum(ranks.gather(envs), Outcome()), replay_is_lost


def _unwritten_values() -> State:
    """What callbacks have logged for the next row, and of how many values each is the mean."""
    current = logger.get_current()
    entries = ((key, [value, current.name2cnt.get(key, 0)]) for key, value in current.name2val.items())
    return {key: entry for key, entry in entries if fits_checkpoint({key: entry})}
