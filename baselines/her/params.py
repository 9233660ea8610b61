"""Settling HER's parameters, which have several spellings, and some of which follow from the env."""

import warnings
from typing import Any

from baselines import kit

from .experiment.config import DEFAULT_PARAMS

_STOCK_PARAMS = dict(DEFAULT_PARAMS)
_MLP_NAMES = {"layers": "num_layers", "hidden": "num_hidden"}
_USUAL_HORIZON = 50


def merge_keywords(given: dict[str, Any]) -> dict[str, Any]:
    """The keywords that count. Rising priority: edits of DEFAULT_PARAMS, the call's own, `override_params`."""
    edited = {name: value for name, value in DEFAULT_PARAMS.items() if (name, value) not in _STOCK_PARAMS.items()}
    merged: dict[str, Any] = {}
    for source in (edited, given, given.get("override_params") or {}):
        merged |= ({} if source.get("lr") is None else dict.fromkeys(("Q_lr", "pi_lr"), source["lr"])) | source
    if not hasattr(merged.get("env"), "step"):
        merged.setdefault("num_env", merged.get("rollout_batch_size"))
    if merged.keys() & _MLP_NAMES:
        merged.setdefault("network", "mlp")
    if "hidden" in merged and merged["network"] == "mlp":
        merged.setdefault("num_hidden", merged["hidden"])  # or the preset's would count
    return {name: value for name, value in merged.items() if name not in ("lr", "override_params")}


def settle(run: kit.Run, step_limit: int | None) -> None:
    """Fill in the run's arguments that follow from the env or from others, and refuse those that conflict."""
    params, ranks, num_envs = run.arguments, run.communicator, run.env.num_envs
    if run.given.get("rollout_batch_size") not in (None, num_envs):
        raise kit.UsageError(
            f"rollout_batch_size is {params['rollout_batch_size']}, and there are {num_envs} envs. Leave it out, "
            "and choose the number of envs itself (--num_env)."
        )
    limit = max(ranks.gather(params["horizon"] or step_limit or 0))  # the ranks must agree on gamma
    if not limit and run.has_steps and ranks.is_root:
        advice = "Set horizon, and unless its episodes end by themselves, wrap it in TimeLimit."
        warnings.warn(f"The env has no step limit, so her assumes {_USUAL_HORIZON}. {advice}", stacklevel=2)
    params |= {"horizon": limit or _USUAL_HORIZON, "rollout_batch_size": num_envs}
    is_reach = getattr(getattr(run.env, "spec", None), "id", "").startswith("FetchReach")
    derived = {
        "gamma": 1 - 1 / params["horizon"],
        "n_cycles": ranks.broadcast(10 if is_reach else 50),
        "bc_loss": params["demo_file"] is not None,
        "replay_strategy": "none",
    }
    params |= {name: value for name, value in derived.items() if params[name] is None}
    _settle_network(params)

    if params["bc_loss"] and params["demo_file"] is None:
        raise kit.UsageError("bc_loss needs demonstrations. Set demo_file, or leave it out.")
    if params["q_filter"] and not params["bc_loss"]:
        raise kit.UsageError("q_filter filters the cloning loss, which is off. Set demo_file, or leave it out.")
    if params["demo_file"] is not None and params["demo_batch_size"] > params["batch_size"]:
        raise kit.UsageError(
            f"demo_batch_size is {params['demo_batch_size']}, and a whole batch has only {params['batch_size']} rows. "
            "Lower it, or raise batch_size."
        )


def _settle_network(params: dict[str, Any]) -> None:
    changed = [name for name in _MLP_NAMES if params[name] != _STOCK_PARAMS[name]]
    if params["network"] != "mlp":
        for name in changed:
            raise kit.UsageError(f"{name} only shapes the network mlp. Leave it out, or use that network's options.")
        return
    options = params["network_kwargs"] = {"activation": "relu", **params["network_kwargs"]}
    for name, synonym in _MLP_NAMES.items():
        size = options.setdefault(synonym, params[name])
        if name in changed and size != params[name]:
            raise kit.UsageError(
                f"{name} is {params[name]}, but {synonym}, which a loaded model also sets, is {size}. They mean the "
                "same, so leave one out."
            )
        params[name] = size
