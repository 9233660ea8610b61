"""A team as one graph, with the inputs and outputs of each agent. Ids and what only critics see are filled in."""

import dataclasses
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from baselines._envs.games import blank
from baselines._envs.spaces import leaves, space_to_state
from baselines._errors import UsageError, suggest
from baselines._export.checking import Check, Runner
from baselines._export.graph import policy_function
from baselines._export.signature import Arrays, Port, Signature, described, ports_of
from baselines._tensor.backend import tf
from baselines.kit import Team
from baselines.kit.members import AGENT_ID, CENTRAL_INPUT


class AgentGraph:
    """One agent's part. `inputs` and `outputs` have its ports by the names that they have for its member's model."""

    def __init__(self, team: Team, agent: str, prefix: str) -> None:
        member = next(member for member in team.members.values() if agent in member.agents)
        self.agent, self.model = agent, member.model
        self.signature = inner = Signature(self.model.spec, self.model.policy.state_width)
        added = {AGENT_ID: (member.ids or {}).get(agent)} if member.ids else {}
        added |= {CENTRAL_INPUT: None} if member.critic_input else {}
        blanks = zip(inner.observations, leaves(inner.raw_space, blank(inner.raw_space)), strict=True)
        self.fixed = {
            port.name: np.asarray(zero if added[port.path[0]] is None else added[port.path[0]], port.dtype)
            for port, (_, zero) in blanks
            if port.path and port.path[0] in added
        }
        free = [port.name for port in inner.observations if port.name not in self.fixed]
        own = dict(zip(free, ports_of("observation", team.game.observation_spaces[agent]), strict=True))

        def outer(ports: Sequence[Port]) -> dict[str, Port]:
            kept = {port.name: own.get(port.name, port) for port in ports if port.name not in self.fixed}
            return {name: dataclasses.replace(x, name=prefix + x.name, agent=agent) for name, x in kept.items()}

        self.inputs, self.outputs = outer(inner.inputs), outer(inner.outputs)

    def __call__(self, given: Arrays) -> Arrays:
        own = {name: given[port.name] for name, port in self.inputs.items()}
        rows = tf.shape(next(iter(own.values())))[0]
        own |= {name: tf.repeat(tf.constant(value[None]), rows, 0) for name, value in self.fixed.items()}
        act = policy_function(self.model.policy, self.signature).python_function
        results = act(*(own[port.name] for port in self.signature.inputs))
        return {port.name: results[name] for name, port in self.outputs.items()}


class TeamGraph:
    """For all agents that have a model, with their names before those of their ports, or for one `agent` without."""

    def __init__(self, team: Team, agent: Any = None) -> None:
        self._team, self.spec = team, team.spec
        agents = [x for x in team.game.agents if any(x in y.agents and y.model for y in team.members.values())]
        if agent is not None and str(agent) not in agents:
            raise UsageError(f"The team has no model for {agent!r}. {suggest(str(agent), agents)}")
        prefixes = {x: re.sub("[^a-z0-9]", "_", x.lower()) + "_" for x in agents} if agent is None else {str(agent): ""}
        if len(set(prefixes.values())) < len(prefixes) or not all(re.match("[a-z]|$", x) for x in prefixes.values()):
            prefixes = {x: f"agent_{team.game.agents.index(x)}_" for x in prefixes}
        self._left_out = [x for x in team.game.agents if x not in agents and agent is None]
        self._parts = [AgentGraph(team, name, prefix) for name, prefix in prefixes.items()]
        self.inputs = [port for part in self._parts for port in part.inputs.values()]
        self.outputs = [port for part in self._parts for port in part.outputs.values()]
        self._checks = [Check(part.model, part.signature, part.fixed) for part in self._parts]

    def function(self) -> Any:
        def act(*tensors: tf.Tensor) -> Arrays:
            given = {port.name: tensor for port, tensor in zip(self.inputs, tensors, strict=True)}
            return {name: tensor for part in self._parts for name, tensor in part(given).items()}

        specs = [tf.TensorSpec((None, *port.shape), port.dtype, port.name) for port in self.inputs]
        return tf.function(act, input_signature=specs, autograph=False)

    def description(self) -> str:
        game, agents = self._team.game, [part.agent for part in self._parts]
        spaces = {
            "observation_space": {agent: space_to_state(game.observation_spaces[agent]) for agent in agents},
            "action_space": {agent: space_to_state(game.action_spaces[agent]) for agent in agents},
        }
        return json.dumps(
            described(self._team.algorithm, self.spec, spaces, self.inputs, self.outputs), allow_nan=False
        )

    def passed_by(self, run: Runner) -> str:
        """Each agent's check in turn, while the others get as many rows of their own probes."""
        probes = {
            port.name: check.inputs[name]
            for part, check in zip(self._parts, self._checks, strict=True)
            for name, port in part.inputs.items()
        }

        def runner_of(part: AgentGraph) -> Runner:
            def run_part(inputs: Arrays) -> Arrays:
                own = {port.name: inputs[name] for name, port in part.inputs.items()}
                rows = len(next(iter(own.values())))
                results = run({name: x[:rows] for name, x in probes.items()} | own)
                return {name: results[port.name] for name, port in part.outputs.items()}

            return run_part

        verdicts = [check.passed_by(runner_of(part)) for part, check in zip(self._parts, self._checks, strict=True)]
        lacking = f" It leaves out {', '.join(self._left_out)}, which no model plays." * bool(self._left_out)
        return max(verdicts, key=len) + " So it does for each agent." * (len(verdicts) > 1) + lacking
