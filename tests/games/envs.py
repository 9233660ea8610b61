"""Small PettingZoo envs with known answers."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

ONE = spaces.Box(-100, 100, (1,))


class Simultaneous(ParallelEnv):
    """`length` steps, in which a subclass says what each agent sees and earns."""

    metadata = {"render_modes": ["rgb_array"]}
    possible_agents = ["agent_0", "agent_1"]
    length, is_cut_short = 1, False

    def __init__(self, render_mode=None):
        self.render_mode, self.rng = render_mode, np.random.default_rng(0)

    def observation_space(self, agent):
        return ONE

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents, self.time = list(self.possible_agents), 0
        self.draw()
        return {x: self.observe(x) for x in self.agents}, {x: self.info(x) for x in self.agents}

    def step(self, actions):
        rewards, agents = self.pay(actions), self.agents
        self.time += 1
        self.draw()
        is_over = self.time == self.length
        self.agents = [] if is_over else agents
        flags = (dict.fromkeys(agents, is_over and self.is_cut_short == kind) for kind in (False, True))
        return {x: self.observe(x) for x in agents}, rewards, *flags, {x: self.info(x) for x in agents}

    def render(self):
        return np.full((32, 32, 3), 40 * self.time, np.uint8)

    def draw(self):
        self.cue = self.rng.uniform(-1, 1)

    def observe(self, agent):
        return np.array([self.cue], np.float32)

    def info(self, agent):
        return {}


class Differ(Simultaneous):
    """Both see the same, and are paid 1 for choosing different actions."""

    def observe(self, agent):
        return np.ones(1, np.float32)

    def pay(self, actions):
        return dict.fromkeys(self.agents, float(actions["agent_0"] != actions["agent_1"]))


class Secret(Differ):
    """The reward has a term of ±5 that only the state shows."""

    def state(self):
        assert self.agents  # as in multiwalker, whose bodies are gone by then
        return np.array([np.sign(self.cue)])

    def pay(self, actions):
        return {agent: reward + 5 * np.sign(self.cue) for agent, reward in super().pay(actions).items()}


class Whispered(Secret):
    """It has no state, and only the second agent sees that term."""

    state = ParallelEnv.state

    def observe(self, agent):
        return np.array([np.sign(self.cue) * (agent == "agent_1")], np.float32)


class Unlike(Simultaneous):
    """The chooser has to name the cue's sign, and the pusher to match the cue, in other units and other spaces."""

    possible_agents, length = ["chooser", "pusher"], 4

    def observation_space(self, agent):
        return ONE if agent == "chooser" else spaces.Dict(cue=spaces.Box(0, 2000, (2,)), time=spaces.Discrete(5))

    def action_space(self, agent):
        return spaces.Discrete(2, start=7) if agent == "chooser" else spaces.Box(10, 30, (1,))

    def observe(self, agent):
        if agent == "chooser":
            return super().observe(agent)
        return {"cue": np.full(2, 1000 + 100 * self.cue, np.float32), "time": self.time}

    def info(self, agent):
        return {"cost": 1.0 if agent == "chooser" else 3.0}

    def pay(self, actions):
        miss = abs(actions["pusher"][0] - (20 + 5 * self.cue))
        return {"chooser": float(actions["chooser"] == 7 + (self.cue > 0)), "pusher": 100 * (1 - miss / 5)}


class Recall(Simultaneous):
    """Each agent sees a cue of its own at the start, and is paid for naming it two steps later."""

    length = 3

    def draw(self):
        if self.time == 0:
            self.cues = dict(zip(self.possible_agents, self.rng.integers(2, size=2).tolist(), strict=True))

    def observe(self, agent):
        return np.array([(2 * self.cues[agent] - 1) * (self.time == 0)], np.float32)

    def pay(self, actions):
        return {x: float(self.time == 2 and actions[x] == self.cues[x]) for x in self.agents}


class Forever(Simultaneous):
    """Pays 1 a step until a time limit that nobody can see coming."""

    length, is_cut_short = 4, True

    def pay(self, actions):
        return dict.fromkeys(self.agents, 1.0)


class Comings(ParallelEnv):
    """a plays steps 0 and 1 and terminates. b plays 0 to 3 and is cut short. c joins for 2 and 3. d never comes.

    Agent k sees and earns 10 k + the time, and may not take the action (k + the time) % 3.
    """

    metadata = {}
    possible_agents = ["a", "b", "c", "d"]
    PRESENT = ["ab", "ab", "bc", "bc", ""]

    def observation_space(self, agent):
        return ONE

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, list("ab")
        return self.shown(self.agents)

    def step(self, actions):
        assert list(actions) == self.agents
        assert all(self.shown([x])[1][x]["action_mask"][action] for x, action in actions.items())
        self.time += 1
        acted, self.agents = self.agents, list(self.PRESENT[self.time])
        obs, infos = self.shown([*acted, *self.agents])
        ended = {x: x not in self.agents for x in obs}
        rewards = {x: float(obs[x][0]) for x in acted}
        return obs, rewards, {x: ended[x] and x != "b" for x in obs}, {x: ended[x] and x == "b" for x in obs}, infos

    def shown(self, agents):
        places = {x: self.possible_agents.index(x) for x in agents}
        obs = {x: np.array([10 * k + self.time], np.float32) for x, k in places.items()}
        return obs, {x: {"action_mask": np.arange(3) != (k + self.time) % 3} for x, k in places.items()}


def clear_outcomes(env):
    env.rewards, env._cumulative_rewards = dict.fromkeys(env.agents, 0), dict.fromkeys(env.agents, 0)
    env.terminations, env.truncations = dict.fromkeys(env.agents, False), dict.fromkeys(env.agents, False)


class Turns(AECEnv):
    """The moves go 0, 0, 1, 2, 0, 2. Move n pays 10 ** n to each agent in the game, and move 4 puts agent 1 out.

    An agent sees the number of moves so far, and may not take the action (that number) % 3.
    """

    metadata = {}
    possible_agents, ORDER = [0, 1, 2], [0, 0, 1, 2, 0, 2, 0]

    def observation_space(self, agent):
        return spaces.Dict(observation=ONE, action_mask=spaces.MultiBinary(3))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def observe(self, agent):
        mask = (np.arange(3) != self.time % 3).astype(np.int8)
        return {"observation": np.array([self.time], np.float32), "action_mask": mask}

    def reset(self, seed=None, options=None):
        self.time, self.agents, self.agent_selection = 0, [0, 1, 2], 0
        clear_outcomes(self)
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            return self._was_dead_step(action)
        assert action != self.time % 3
        self._cumulative_rewards[agent] = 0
        self.rewards = dict.fromkeys(self.agents, 10**self.time)
        self._accumulate_rewards()
        self.terminations = {x: self.time == 5 or (x, self.time) == (1, 4) for x in self.agents}
        self.time += 1
        self.agent_selection = self.ORDER[self.time]
        self._deads_step_first()


class Sacrifice(Simultaneous):
    """By action 1 at the start, agent_0 leaves and forgoes 1, and agent_1 earns 6 in the last step."""

    length = 3

    def observe(self, agent):
        return np.array([self.time], np.float32)

    def pay(self, actions):
        return {x: float(self.time == 2) * (1 if len(self.agents) == 2 else 6) for x in self.agents}

    def step(self, actions):
        obs, rewards, terminations, truncations, infos = super().step(actions)
        if self.time == 1 and actions["agent_0"] == 1:
            self.agents, terminations["agent_0"] = ["agent_1"], True
        return obs, rewards, terminations, truncations, infos


class Nim(AECEnv):
    """Take one to three of a heap of five to seven. Whoever takes the last wins, so the first player always can."""

    metadata = {}
    possible_agents = ["player_0", "player_1"]
    rng = None

    def observation_space(self, agent):
        return spaces.Discrete(8)

    def action_space(self, agent):
        return spaces.Discrete(3, start=1)

    def observe(self, agent):
        return self.heap

    def reset(self, seed=None, options=None):
        self.rng = np.random.default_rng(seed) if seed is not None or self.rng is None else self.rng
        self.heap, self.agents, self.agent_selection = int(self.rng.integers(5, 8)), self.possible_agents[:], "player_0"
        clear_outcomes(self)
        self.infos = {x: {"action_mask": [1, 1, 1]} for x in self.agents}

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            return self._was_dead_step(action)
        assert 1 <= action <= self.heap
        self.heap -= int(action)
        self.infos = {x: {"action_mask": np.arange(1, 4) <= self.heap} for x in self.agents}
        self.agent_selection = self.agents[1 - self.agents.index(agent)]
        if not self.heap:
            self.rewards = {x: 1 if x == agent else -1 for x in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()


class GlobalNim(Nim):
    """Its envs share a generator, so that no replay of one alone repeats its games."""

    def reset(self, seed=None, options=None):
        super().reset(seed)
        self.heap = np.random.randint(5, 8)
