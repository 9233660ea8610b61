"""Batches of demonstrated observations and actions."""

import dataclasses
from typing import Any, Literal

import numpy as np

from baselines import kit, logger
from baselines.kit import keras

__all__ = ["Mujoco_Dset"]


class Mujoco_Dset:
    """A view of any file that `--expert_path` takes. `obs` and `acs` have a row for each step.

    Args:
        expert_path: An .npz file, or a Minari dataset's folder or id.
        train_fraction: The share of the steps, from the first on, that make up the split train. The rest are val.
        traj_limitation: How many episodes to take. A negative number takes all.
        randomize: Whether each pass is in a new order.
    """

    @kit.checked
    def __init__(
        self,
        expert_path: kit.PathLike,
        train_fraction: kit.Fraction = 0.7,
        traj_limitation: int = -1,
        randomize: bool = True,
    ) -> None:
        if traj_limitation == 0:
            raise kit.UsageError("A traj_limitation of 0 leaves no episodes. Raise it, or set it to -1 for all.")
        demos = kit.read_demonstrations(expert_path)
        self.demonstrations = demos = demos if traj_limitation < 0 else demos.first_episodes(traj_limitation)
        self.obs, self.acs = demos.observations, demos.actions
        self.num_traj, self.num_transition, self.randomize = len(demos.lengths), len(demos), randomize
        self.rets = np.full(self.num_traj, np.nan) if demos.returns is None else demos.returns
        self.avg_ret, self.std_ret = float(self.rets.mean()), float(self.rets.std())
        rows, border = np.arange(len(demos)), int(len(demos) * train_fraction)
        self.rows = {None: rows, "train": rows[:border], "val": rows[border:]}
        self._left_in_pass = dict.fromkeys(self.rows, rows[:0])

    @kit.checked
    def get_next_batch(self, batch_size: int, split: Literal["train", "val"] | None = None) -> tuple[Any, np.ndarray]:
        """(obs, acs) of the next steps in `split`, by default in all. A negative size gives the whole split."""
        rows = self.rows[split]
        if batch_size >= 0:
            left = self._left_in_pass[split]
            if batch_size and not len(rows):
                raise kit.UsageError(f"The split {split} has no steps. Change train_fraction.")
            while len(left) < batch_size:
                left = np.concatenate([left, np.random.permutation(rows) if self.randomize else rows])
            rows, self._left_in_pass[split] = left[:batch_size], left[batch_size:]
        return keras.tree.map_structure(lambda part: part[rows], self.obs), self.acs[rows]

    def log_info(self) -> None:
        logger.log(
            f"{self.num_traj} episodes of {self.num_transition:,} steps in all. Their returns have a mean of "
            f"{self.avg_ret:.6g} and a standard deviation of {self.std_ret:.4g}."
        )


def demonstrations_in(dataset: Any) -> kit.Demonstrations:
    """Of a `Mujoco_Dset`, or of any other object with its `get_next_batch`."""
    if isinstance(dataset, Mujoco_Dset):
        return dataclasses.replace(dataset.demonstrations, observations=dataset.obs, actions=dataset.acs)
    if not hasattr(dataset, "get_next_batch"):
        raise kit.UsageError(f"The dataset is a {type(dataset).__name__}. Pass Mujoco_Dset(expert_path).")
    return kit.recorded_episode("The dataset", *dataset.get_next_batch(-1))
