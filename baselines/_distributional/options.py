"""The meanings of the options that several of the four `learn` functions have."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_MEANINGS = {
    "network": "A registered name, a Keras layer or model, or a function from observations to features.",
    "env": "An id, a Gymnasium env or vector env, a VecEnv, or an env in the old gym protocol.",
    "total_timesteps": "Env steps over all envs and ranks. 0 only builds the model and loads it.",
    "seed": "Seeds the weights, the actions and the envs. By default one is drawn and logged.",
    "v_min": "The lowest atom. By default it follows the discounted returns.",
    "v_max": "The highest atom. By default it follows them too.",
    "num_atoms": "Evenly spaced returns from v_min to v_max, whose probabilities are learned.",
    "kappa": "The error up to which the quantile loss is quadratic. Above 0, rare rewards get the wrong weight.",
    "lr": "Adam's learning rate, or a function of f, which falls from 1 to 0 over the run.",
    "adam_epsilon": "Is added to the divisor of Adam's step.",
    "max_grad_norm": "The longest gradient, or None for no limit.",
    "gamma": "Discount.",
    "n_step": "Rewards in a target before it bootstraps.",
    "double_q": "Whether the online network picks a target's next action, rather than the target network.",
    "hiddens": "The sizes of the ReLU layers in each stream that follows the network.",
    "dueling": "Whether a second stream gives the state's value, and the first only the actions' advantages.",
    "noisy_sigma": "Makes the streams' layers noisy, with learned deviations that start at this over the root of a "
    "layer's inputs. With None they are plain.",
    "exploration_fraction": "The share of the run over which epsilon, the rate of random actions, falls from 1.",
    "exploration_final_eps": "Epsilon after that.",
    "exploration_spread": "Gives the envs log-spaced rates, from epsilon to epsilon ** (1 + exploration_spread).",
    "batch_size": "Transitions in a gradient step, on each rank.",
    "buffer_size": "Transitions in the replay, on each rank.",
    "prioritized_replay": "Whether transitions with larger losses are replayed more often.",
    "prioritized_replay_alpha": "The power of the loss to which the chance of a replay is proportional.",
    "prioritized_replay_beta0": "The first power of the importance weights, which rises to 1 over the run.",
    "learning_starts": "Env steps before the first gradient step.",
    "train_freq": "Env steps between updates.",
    "gradient_steps": "Gradient steps in an update.",
    "target_update_interval": "Env steps between copies of the network to the target network.",
    "mask_actions": 'Whether to choose only among the actions that info["action_mask"] allows.',
    "log_interval": "Env steps between log rows.",
    "load_path": "A saved model to start from.",
    "options": "Logging, evaluation and the other settings that all algorithms share.",
    "network_kwargs": "Options of the named network, such as num_hidden.",
}


def with_shared_meanings(learn: F) -> F:
    """Add these meanings to the docstring, where `help` and `--help` find them. Its own `Args:` must come last."""
    lines = [inspect.getdoc(learn) or ""]
    if "\nArgs:\n" not in lines[0]:
        lines.append("\nArgs:")
    for name in inspect.signature(learn).parameters:
        if name in _MEANINGS:
            lines += textwrap.wrap(f"{name}: {_MEANINGS[name]}", 112, initial_indent=" " * 4, subsequent_indent=" " * 8)
    learn.__doc__ = "\n".join(lines)
    return learn
