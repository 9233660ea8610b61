"""Each method's run on the walking dot, with its control. benchmarks/pretraining.py runs them on three seeds."""

from pathlib import Path

import numpy as np

from baselines import pretrain
from tests.pretrain import dots
from tests.support import read_rows

CHANCE = 1 / 64
_NARROW = {"latent_size": 64, "hidden_size": 64}
SETTINGS = {
    "atc": {"total_timesteps": 300, "shift_probability": 0},
    "similarity": {"total_timesteps": 300, "shift_probability": 0},
    "cpc": {"total_timesteps": 600, "batch_size": 8, "sequence_length": 8, "burn_in": 4, **_NARROW},  # 64 candidates
    "stdim": {"total_timesteps": 200},
    "vae": {"total_timesteps": 1200, "latent_size": 16, "hidden_size": 128, "lr": 3e-3},
    "inverse": {"total_timesteps": 150, "steps_ahead": 1},
    "pixel_control": {"total_timesteps": 300, "sequence_length": 1},
}
# What the control shuffles. With its actions shuffled, pixel control is the action-blind fit of the same returns.
SHUFFLED = dict.fromkeys(SETTINGS, ("observations",)) | {"inverse": ("actions",), "pixel_control": ("actions",)}


def trial(method, seed, folder, is_control=False, dot=dots.DOT, **keywords):
    """The metrics on held-out data. The VAE's control is the dot of another frame."""
    arrays = dots.walk(seed, dot=dot)
    data = dots.saved(Path(folder, "dots.npz"), dots.shuffled(arrays, SHUFFLED[method], seed) if is_control else arrays)
    settings = {"batch_size": 64, "validation_fraction": 0.1, "validation_batches": 20} | SETTINGS[method] | keywords
    run = Path(folder, "run")
    quiet = {"log_interval": 10**6, "log_format": ["csv"], "checkpoint_interval": 0}
    model = pretrain.learn(method=method, data=data, seed=seed, log_path=run, **quiet, **settings)
    row = read_rows(run / "progress.csv")[-1]
    metrics = {key.removeprefix("validation_"): float(x) for key, x in row.items() if key.startswith("validation_")}
    if method == "vae":
        frames = arrays["observations"][-2000:]
        logits = model.method.decode(pretrain.Windows(frames[:, None]), 0.0)[0].numpy().reshape(len(frames), -1)
        is_dot, rows = frames.reshape(len(frames), -1) > 0, np.arange(len(frames))
        metrics["brightest_on_dot"] = float(is_dot[rows, logits.argmax(1)].mean())
        metrics["brightest_on_other_dot"] = float(is_dot[np.roll(rows, 1000), logits.argmax(1)].mean())
    return metrics
