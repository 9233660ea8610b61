"""Noticing that the returns don't fit between a given v_min and v_max."""

import warnings

import numpy as np

_LIMIT = 0.1
_WINDOW = 200
_FIRST_STEPS, _FIRST_COPIES = 800, 5


class EndAtoms:
    """Warns once, on rank 0, if over `_WINDOW` gradient steps a share `_LIMIT` of the targets' mass is clipped.

    Only mass from beyond an end counts: a return that is exactly on it, such as a last reward of 0, loses nothing.
    The first gradient steps and target copies don't count either, since an untrained network puts mass everywhere.
    """

    def __init__(self, v_min: float | None, v_max: float | None, gradient_steps_per_copy: float, is_root: bool) -> None:
        self._ends = (("v_min", v_min, "below", "Lower"), ("v_max", v_max, "above", "Raise"))
        self._to_skip = max(_FIRST_STEPS, round(_FIRST_COPIES * gradient_steps_per_copy))
        self._is_watching = is_root
        self._clipped, self._steps = np.zeros(2), 0

    def watch(self, masses: np.ndarray) -> dict[str, float]:
        """Figures to log. `masses` has a row from `categorical.end_masses` for each gradient step of an update."""
        if self._to_skip > 0:
            self._to_skip -= len(masses)
        elif self._is_watching:
            self._clipped += masses[:, 2:].sum(axis=0)
            self._steps += len(masses)
            if self._steps >= _WINDOW:
                self._judge(self._clipped / self._steps)
                self._clipped, self._steps = np.zeros(2), 0
        return {"mass_at_v_min": masses.item(-1, 0), "mass_at_v_max": masses.item(-1, 1)}

    def _judge(self, shares: np.ndarray) -> None:
        faults = [
            f"{share:.0%} of the targets' mass lies {side} {name}={value:g}. {remedy} {name}."
            for share, (name, value, side, remedy) in zip(shares, self._ends, strict=True)
            if share > _LIMIT and value is not None
        ]
        if faults:
            self._is_watching = False
            advice = "The atoms have to span the discounted returns. In a new run, an end that is None follows them."
            warnings.warn(f"Returns pile up on an end atom: {' '.join(faults)} {advice}", stacklevel=2)
