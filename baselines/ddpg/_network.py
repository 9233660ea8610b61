"""DDPG's `network` argument, which may also be a factory."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from baselines._arguments import options_of
from baselines._errors import UsageError, suggest
from baselines._tensor.backend import keras
from baselines._tensor.network_choice import NetworkChoice, check_network_options


def choose_network(network: Any, options: dict[str, Any], other_names: Iterable[str]) -> NetworkChoice:
    """`other_names` are what else an unknown option may be a misspelling of."""
    if is_factory(network, options):
        if not _accepts(network, options):
            own = list(options_of(network))
            name = next(name for name in options if name not in own)
            advice = suggest(name, [*own, *other_names], f"The network's factory takes {', '.join(own) or 'none'}.")
            raise UsageError(f"Nothing uses the option {name!r}. {advice}")
        return NetworkChoice(network(**options))
    check_network_options(network, options, other_names)
    return NetworkChoice(network, options)


def is_factory(network: Any, options: dict[str, Any]) -> bool:
    """Unlike a network, a factory can be called without observations."""
    is_function = callable(network) and not isinstance(network, keras.Layer | type)
    return is_function and (_accepts(network, {}) or _accepts(network, options))


def _accepts(function: Callable[..., Any], options: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(**options)
    except (TypeError, ValueError):
        return False
    return True
