"""An env alone under random actions, for speed.py: `speed_env.py ID STEPS` prints a line each STEPS steps."""

import sys
import time

import gymnasium

from baselines.common.cmd_util import make_env

SECONDS = 4


def main(env_id: str, steps_between_lines: int) -> None:
    # An Atari step only means the same work once the frames are skipped and resized.
    env = gymnasium.make(env_id) if env_id in gymnasium.registry else make_env(env_id, None)
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(steps_between_lines)]
    end, lines = time.perf_counter() + SECONDS, 0
    while time.perf_counter() < end or lines < 5:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        lines += 1
        print("steps:", lines * steps_between_lines, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
