"""Encoders: the convolutions of a network, which can be pre-trained, frozen, or shared by actor and critics."""

from pathlib import Path
from typing import Any

from baselines._arguments import PathLike
from baselines._entrance.spec import EnvSpec
from baselines._errors import UsageError
from baselines._networks.pretrained import PretrainedEncoder
from baselines._tensor.backend import tf
from baselines.kit.networks import Network, polyak
from baselines.kit.run import Run


def with_encoders_network(given: dict[str, Any]) -> dict[str, Any]:
    """The `prepare` of an algorithm with the option encoder_path. The encoder's network is then the default."""
    if given.get("encoder_path") is None:
        return given
    is_resumed = given.get("resume") or getattr(given.get("options"), "resume", False)
    if given.get("load_path") is not None and not is_resumed:
        raise UsageError("load_path has convolutions of its own. Leave out that or encoder_path.")
    if is_resumed and not Path(given["encoder_path"]).expanduser().exists():  # a checkpoint has all that it needs
        return given
    encoder = PretrainedEncoder(given["encoder_path"])
    if encoder.has_floats and given.get("normalize") is None:  # it has to see them as it did in pre-training
        given = given | {"normalize": False}
    if encoder.network is None or given.get("network") not in (None, encoder.network):
        return given
    return encoder.network_options | given | {"network": encoder.network}


def start_encoder(run: Run, path: PathLike | None, is_frozen: bool) -> None:
    """Apply the options encoder_path and freeze_encoder. It comes before `run.build`."""
    run.network.start_encoder(run.spec, None if run.saved_model else path, is_frozen)


class SharedEncoder:
    """One copy of the convolutions for an actor and its critics, and a target. Make it before those.

    Their networks then take what a call gives in place of observations. Where nothing is shared, it gives the
    observations back and has no `layers`.

    Args:
        spec: That of the env.
        network: The user's.
        is_wanted: None shares wherever there are images, and the network shows where its convolutions end.
    """

    def __init__(self, spec: EnvSpec, network: Network, is_wanted: bool | None) -> None:
        is_shared = network.can_share_encoder(spec) if is_wanted is None else is_wanted
        self.layers, self.target_layers = ([network.encoder(spec)] if is_shared else [] for _ in range(2))
        polyak(self.target_layers, self.layers)

    def __call__(self, obs: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.layers[0](tf.cast(obs, tf.float32), training=training) if self.layers else obs

    def with_target(self, obs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """What it makes of the observations, and what its target does."""
        return self(obs), self.target_layers[0](tf.cast(obs, tf.float32)) if self.layers else obs

    def move_target(self, tau: Any) -> None:
        polyak(self.target_layers, self.layers, tau)
