"""Settling HER's parameters, which may come as keywords, in `override_params` or from `DEFAULT_PARAMS`."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from baselines._arguments import Option, PathLike, conform, given_arguments
from baselines._errors import UsageError, suggest
from baselines._legacy.old_model import HER_DEFAULTS, open_old_model
from baselines.her.experiment import config

_OVERRIDABLE = (*config._STOCK_PARAMS, "lr", "gamma", "horizon", "rollout_batch_size")
_RATES = ("Q_lr", "pi_lr")
_MLP_NAMES = {"layers": "num_layers", "hidden": "num_hidden"}


def settle(arguments: Mapping[str, Any], options: Mapping[str, Option]) -> SimpleNamespace:
    """All arguments of `learn`. Rising priority: an old model, DEFAULT_PARAMS, keywords, `override_params`."""
    stock = config._STOCK_PARAMS
    edited = {name: value for name, value in config.DEFAULT_PARAMS.items() if (name, value) not in stock.items()}
    keywords = {name: arguments[name] for name in _OVERRIDABLE if name in given_arguments.get()}
    given: dict[str, Any] = {}
    for source in (edited, keywords, arguments["override_params"] or {}):
        for name in source.keys() - _OVERRIDABLE:
            raise UsageError(f"her has no parameter {name!r}. {suggest(str(name), _OVERRIDABLE)}")
        values = {name: conform(name, value, options[name].annotation) for name, value in source.items()}
        rate = values.pop("lr", None)
        given |= ({} if rate is None else dict.fromkeys(_RATES, rate)) | values

    params = SimpleNamespace(**{**arguments, **_of_old_model(arguments["load_path"]), **given})
    del params.lr, params.override_params
    params.replay_strategy = params.replay_strategy or "none"
    params.network = "mlp" if params.network is None else params.network
    _settle_network(params, {name for name in _MLP_NAMES if given.get(name, stock[name]) != stock[name]})
    _settle_demonstrations(params)
    return params


def _of_old_model(load_path: PathLike | None) -> dict[str, Any]:
    """The sizes in a file of OpenAI Baselines, and the range that its actions had by default."""
    old = None if load_path is None else open_old_model(load_path)
    if old is None or old.algorithm != "her":
        return {}
    return {"max_u": HER_DEFAULTS["max_u"]} | {name: old.keywords[name] for name in old.keywords.keys() & _MLP_NAMES}


def _settle_network(params: SimpleNamespace, changed: set[str]) -> None:
    if params.network_class != config._STOCK_PARAMS["network_class"]:
        raise UsageError(
            f"network_class is {params.network_class!r}, and her imports no class by name. Leave it out, and pass "
            "your layers as network: a registered name, a Keras model or a function."
        )
    if params.network != "mlp":
        for name in changed:
            raise UsageError(f"{name} only shapes the network mlp. Leave it out, or use that network's own options.")
        return
    options = params.network_kwargs = {"activation": "relu", **params.network_kwargs}
    for name, synonym in _MLP_NAMES.items():
        size = options.setdefault(synonym, getattr(params, name))
        if name in changed and size != getattr(params, name):
            raise UsageError(
                f"{name} is {getattr(params, name)}, but {synonym}, which a loaded model also sets, is {size}. They "
                "mean the same, so leave one out."
            )
        setattr(params, name, size)


def _settle_demonstrations(params: SimpleNamespace) -> None:
    has_demonstrations = params.demo_file is not None
    if params.bc_loss is None:
        params.bc_loss = has_demonstrations
    if params.bc_loss and not has_demonstrations:
        raise UsageError("bc_loss needs demonstrations. Set demo_file, or leave it out.")
    if params.q_filter and not params.bc_loss:
        raise UsageError("q_filter filters the cloning loss, which is off. Set demo_file, or leave it out.")
    if has_demonstrations and params.demo_batch_size > params.batch_size:
        raise UsageError(
            f"demo_batch_size is {params.demo_batch_size}, and a whole batch has only {params.batch_size} rows. "
            "Lower it, or raise batch_size."
        )
