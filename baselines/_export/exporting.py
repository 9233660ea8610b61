"""`baselines.export`."""

from typing import Any, Literal, TypeAlias

from baselines._arguments import PathLike, checked
from baselines._envs.acting import takes_reward
from baselines._errors import UsageError
from baselines._export import onnx_format, savedmodel_format
from baselines._export.checking import Check
from baselines._export.graph import policy_function
from baselines._export.signature import Signature
from baselines._export.teams import TeamGraph
from baselines._tensor.backend import tf
from baselines.kit import Policy, Team

Format: TypeAlias = Literal["onnx", "savedmodel"]

_FORMATS: dict[str, Any] = {"onnx": onnx_format, "savedmodel": savedmodel_format}


@checked
def export(model: Any, path: PathLike, *, format: Format = "onnx", agent: Any = None) -> None:
    """Write a model's deterministic policy so that it runs without this package, and check it against `predict`.

    It takes batches of raw observations, and gives actions that the env accepts. If it fails, nothing is changed.

    Args:
        model: What `learn` or `baselines.load` returned.
        path: The file for onnx, or the folder for savedmodel. It must be new, empty or an earlier export.
        format: onnx, which needs the extra of that name, or savedmodel.
        agent: For a team, the one agent to export. By default all are, side by side.
    """
    write_policy(model, path, format, agent)


def write_policy(model: Any, path: PathLike, format: Format, agent: Any = None) -> tuple[Signature | TeamGraph, str]:
    """Returns the inputs and outputs, and a sentence on the check."""
    if isinstance(model, Team):
        return _write_team(model, path, _FORMATS[format], agent)
    if agent is not None:
        raise UsageError("agent chooses among a team's, and this is the model of one. Leave it out.")
    if not isinstance(getattr(model, "policy", None), Policy):
        raise UsageError(f"Can't export a {type(model).__name__}. Pass the model that learn or baselines.load gave.")
    writer, policy = _FORMATS[format], model.policy
    writer.check_target(path)
    signature = Signature(model.spec, policy.state_width, takes_reward(policy))
    description = signature.description(model.algorithm)
    with tf.device("CPU:0"):  # the check's tolerances are those of a CPU's rounding
        check = Check(model, signature)
        with writer.replacing(path) as scratch:
            writer.write(policy_function(policy, signature), description, scratch)
            verdict = check.passed_by(writer.open_runner(scratch))
    return signature, verdict


def _write_team(team: Team, path: PathLike, writer: Any, agent: Any) -> tuple[TeamGraph, str]:
    writer.check_target(path)
    with tf.device("CPU:0"), writer.replacing(path) as scratch:
        graph = TeamGraph(team, agent)
        writer.write(graph.function(), graph.description(), scratch)
        return graph, graph.passed_by(writer.open_runner(scratch))
