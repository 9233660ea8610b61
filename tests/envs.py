"""Small envs whose right answers are known. `tests.envs:<Name>-v0` names them on the command line."""

import contextlib
import functools
import itertools
import os

import gymnasium
import numpy as np
from gymnasium import spaces


class Counter(gymnasium.Env):
    """Shows 0, 1, 2, ... and pays 1 a step. It ends on showing `length`, with the given flags."""

    def __init__(self, length=3, terminated=True, truncated=False, offset=0.0, action_space=None):
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,))
        self.action_space = action_space or spaces.Discrete(2)
        self.length, self.flags, self.offset = length, (terminated, truncated), offset
        self.actions = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.actions.append(action)
        self.count += 1
        flags = self.flags if self.count == self.length else (False, False)
        return self.observe(), 1.0, *flags, {}

    def observe(self):
        return np.array([self.count + self.offset], np.float32)


class Endless(Counter):
    """One state that pays 1 for ever, cut off by a time limit. Its value is 1 / (1 - gamma)."""

    def __init__(self, length=4, action_space=None):
        super().__init__(length, terminated=False, truncated=True, action_space=action_space)

    def observe(self):
        return np.ones(1, np.float32)


class Identity(gymnasium.Env):
    """Pays for repeating the observation, which is drawn afresh at each step."""

    def __init__(self, space, length=100):
        self.observation_space = self.action_space = space
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.count, self.shown = 0, self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        if isinstance(self.action_space, spaces.Box):
            reward = -0.5 * float(np.sum((action - self.shown) ** 2))
        else:
            reward = float(np.array_equal(action, self.shown))
        self.count, self.shown = self.count + 1, self.observation_space.sample()
        return self.shown, reward, self.count == self.length, False, {}


class Noise(gymnasium.Env):
    """Random observations of any space, for checking shapes."""

    def __init__(self, observation_space=None, action_space=None, length=10):
        self.observation_space = observation_space or spaces.Box(0, 255, (36, 36, 1), np.uint8)
        self.action_space = action_space or spaces.Discrete(3)
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.count = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.count += 1
        return self.observation_space.sample(), self.np_random.normal(), False, self.count == self.length, {}


class OldCounter:
    """`Counter` in the protocol of the old gym package, with a time limit."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Discrete(2)
    seeded_with = None

    def seed(self, seed):
        self.seeded_with = seed

    def reset(self):
        self.count = 0
        return np.zeros(1)

    def step(self, action):
        self.count += 1
        return np.full(1, self.count), 1.0, self.count == 3, {"TimeLimit.truncated": True} if self.count == 3 else {}


class Breaks(Counter):
    """Its simulator fails from the given step of this process, for as long as the file `fault` exists."""

    def __init__(self, at_step=100, action_space=None):
        super().__init__(length=7, action_space=action_space)
        self.count_step = functools.partial(next, itertools.count(1 - at_step))

    def step(self, action):
        if self.count_step() >= 0 and os.path.exists("fault"):
            raise RuntimeError("the simulator broke")
        return super().step(action)


class FillsDisk(Counter):
    """At its 70th step, it takes all the room on the small file system `disk`."""

    def step(self, action):
        if len(self.actions) == 70:
            with contextlib.suppress(OSError), open("disk/filler", "wb") as file:
                file.write(bytes(2**20))
        return super().step(action)


class FailsOnRankOne(Counter):
    def step(self, action):
        if os.environ.get("PMI_RANK", os.environ.get("OMPI_COMM_WORLD_RANK")) == "1" and len(self.actions) == 9:
            raise RuntimeError("the simulator broke")
        return super().step(action)


class Reach(Counter):
    """Reports success in every second episode."""

    episodes = 0

    def step(self, action):
        obs, reward, terminated, truncated, _ = super().step(action)
        self.episodes += terminated
        return obs, reward, terminated, truncated, {"is_success": self.episodes % 2 == 0}


class Spoiled(Counter):
    """Gives `value` as its reward or observation at one step."""

    def __init__(self, quantity, value, at_step):
        super().__init__(length=1000)
        self.quantity, self.value, self.at_step = quantity, value, at_step

    def step(self, action):
        obs, reward, *rest = super().step(action)
        if len(self.actions) == self.at_step:
            return (obs, self.value, *rest) if self.quantity == "reward" else (obs + self.value, reward, *rest)
        return obs, reward, *rest


class FixedSequence(gymnasium.Env):
    """Shows nothing, and pays for each action of a fixed sequence. Only a policy that counts can follow it."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(10)
    sequence = (5, 0, 3, 3, 7)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return 0, {}

    def step(self, action):
        reward = float(action == self.sequence[self.count])
        self.count += 1
        return 0, reward, self.count == len(self.sequence), False, {}


class LampAndSwitch(gymnasium.Env):
    """Pays for telling whether the lit half of an image agrees with a number's sign. Neither part says it alone."""

    observation_space = spaces.Dict(
        camera=spaces.Dict(image=spaces.Box(0, 255, (8, 8, 1), np.uint8)), switch=spaces.Box(-1, 1, (1,))
    )
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(), {}

    def step(self, action):
        reward = float(action == self.answer)
        self.count += 1
        return self.observe(), reward, self.count == 10, False, {}

    def observe(self):
        half, sign = self.np_random.integers(2, size=2)
        image, self.answer = np.zeros((8, 8, 1), np.uint8), int(half == sign)
        image[4 * half : 4 * half + 4] = 255
        return {"camera": {"image": image}, "switch": np.float32([2 * sign - 1])}


class Masked(Counter):
    """Allows a random set of actions at each step, and fails on any other. The first action pays best."""

    def __init__(self, action_space=None, terminated=True):
        super().__init__(7, terminated, not terminated, action_space=action_space or spaces.Discrete(5, start=-1))

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], self.new_mask()

    def step(self, action):
        choices = np.ravel(action - self.action_space.start)
        assert all(mask[choice] for mask, choice in zip(self.masks, choices, strict=True)), (action, self.masks)
        obs, _, terminated, truncated, _ = super().step(action)
        return obs, -float(choices.sum()), terminated, truncated, self.new_mask()

    def new_mask(self):
        is_single = isinstance(self.action_space, spaces.Discrete)
        sizes = [self.action_space.n] if is_single else self.action_space.nvec
        self.masks = tuple((self.np_random.permutation(n) <= self.np_random.integers(n)).astype(np.int8) for n in sizes)
        return {"action_mask": self.masks[0] if is_single else self.masks}


def cartpole_without_velocities(**kwargs):
    env = gymnasium.make("CartPole-v1", **kwargs)
    return gymnasium.wrappers.TransformObservation(env, lambda obs: obs[::2], spaces.Box(-5, 5, (2,)))


gymnasium.register("Counter-v0", Counter)
gymnasium.register(
    "Hybrid-v0", lambda: Counter(action_space=spaces.Tuple([spaces.Dict(gear=spaces.Discrete(2)), spaces.Box(1, 2)]))
)
gymnasium.register("Pixels-v0", Noise)
gymnasium.register("FailsOnRankOne-v0", FailsOnRankOne)
gymnasium.register("FillsDisk-v0", FillsDisk)
gymnasium.register("Words-v0", lambda: Noise(spaces.Text(5)))
gymnasium.register("Reach-v0", Reach)
gymnasium.register("Spoiled-v0", Spoiled)
gymnasium.register("LampAndSwitch-v0", LampAndSwitch)
gymnasium.register("Masked-v0", Masked)
gymnasium.register("BlindCartPole-v0", cartpole_without_velocities)
