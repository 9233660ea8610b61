"""All that a run carries from one update to the next, besides its model and its counters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from baselines._envs.episode_record import Outcome
from baselines._envs.global_random import get_global_random_state, set_global_random_state
from baselines._mpi.launcher import launcher_rank
from baselines._storage.state_file import State
from baselines._training.checkpointing import Restored
from baselines._training.episodes import EpisodeStatistics
from baselines._training.periodic_evaluation import PeriodicEvaluation
from baselines._training.training_env import TrainingEnv


@dataclass(frozen=True)
class RunState:
    """`collector`, `replay` and `best` are as `Run.updates` takes them."""

    seed: int
    rng: np.random.Generator
    env: TrainingEnv
    episodes: EpisodeStatistics
    evaluation: PeriodicEvaluation
    collector: Any
    replay: Any
    best: Any

    def of_all_ranks(self) -> State:
        return {
            "episodes": self.episodes.get_state(),
            "evaluation": self.evaluation.get_state(),
            "best": self.best and self.best.get_state(),
        }

    def of_this_rank(self) -> State:
        own = {"rng": self.rng.bit_generator.state, "global_random": get_global_random_state()}
        if self.collector is not None:
            own |= {"collector": self.collector.get_state(), "env": self.env.get_state()}
        return own

    def of_replay(self) -> State | None:
        return None if self.replay is None else self.replay.get_state()

    def restore(self, restored: Restored) -> tuple[Outcome, bool]:
        """How the envs of all ranks came back, and whether the replay is lost. All ranks call it."""
        shared, own, communicator = restored.run, restored.rank, self.env.communicator
        self.episodes.set_state(shared["episodes"])
        self.evaluation.set_state(shared["evaluation"])
        if self.best is not None:
            self.best.set_state(shared["best"])
        replay_is_lost = any(communicator.gather(self.replay is not None and restored.replay is None))
        if self.replay is not None and not replay_is_lost:  # ranks that went on differently would fall out of step
            self.replay.set_state(restored.replay)
        envs = Outcome() if self.collector is None else self._restore_envs(own, shared)
        envs += Outcome(lost=self.evaluation.lost)
        if own is None:
            self.rng.bit_generator.state = np.random.PCG64([self.seed, launcher_rank(), shared["steps"]]).state
        else:
            self.rng.bit_generator.state = own["rng"]
            set_global_random_state(own["global_random"])
        return sum(communicator.gather(envs), Outcome()), replay_is_lost

    def _restore_envs(self, own: State | None, shared: State) -> Outcome:
        """Episodes that can't go on give way to new ones, from a seed that no other rank or resume uses."""
        outcome = Outcome(can_go_on=False)
        if own is not None:
            is_between_updates = not shared.get("is_mid_update")
            if is_between_updates:
                self.collector.set_state(own["collector"])
            outcome = Outcome(self.env.set_state(own["env"]) and is_between_updates, self.env.lost)
        if not outcome.can_go_on:
            seed = int(np.random.default_rng([self.seed, shared["steps"]]).integers(2**30))
            self.collector.begin(self.env.start(seed))
        return outcome
