"""Feeding demonstrations to the agent, for `learn` and for algorithms that clone before they train."""

import numpy as np

from baselines import kit

from .agent import Agent, Batch

ROWS_AT_ONCE = 1024


class Cloner:
    """Trains `agent` on `examples`. For another algorithm's policy, make an `Agent(spec, network, policy=policy)`.

    A policy that starts from scratch needs `examples.fix_statistics` first.
    """

    def __init__(self, run: kit.Run, agent: Agent, examples: kit.Examples) -> None:
        examples.require(["next_observations", "terminals"] if agent.rcal_coef else [], "rcal_coef")
        self.agent, self.examples, self.rng = agent, examples, run.rng
        self._update, self._loss = run.compile_steps(agent.update), kit.compile_function(agent.loss, xla=False)

    def train(self, rows: np.ndarray, steps: int, batch_size: int, lr: float) -> float:
        """The mean loss of `steps` gradient steps, on batches that are drawn from `rows`."""
        losses = [
            self._update(self.batch(self.rng.choice(rows, (count, batch_size)), self.rng), lr=lr)["loss"]
            for count in kit.in_stacks(steps, 2 * batch_size * self.examples.row_bytes)
        ]
        return float(np.concatenate(losses).mean())

    def validate(self, rows: np.ndarray) -> float:
        """The mean loss of `rows`. Its random numbers are always the same, and leave those of training alone."""
        rng = np.random.default_rng(0)
        pieces = np.split(rng.permutation(rows), range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE))
        return sum(float(self._loss(self.batch(piece, rng))) * len(piece) for piece in pieces) / len(rows)

    def batch(self, rows: np.ndarray, rng: np.random.Generator) -> Batch:
        agent, examples, samples = self.agent, self.examples, self.examples.samples[rows]
        noise = rng.standard_normal(samples.shape, np.float32) if agent.is_mse else None
        if not agent.rcal_coef:
            return Batch(examples.obs(rows), samples, noise)
        discounts = examples.discounts(rows, agent.gamma, agent.bootstrap_time_limits)
        return Batch(examples.obs(rows), samples, noise, examples.obs(rows, "next_obs"), discounts)
