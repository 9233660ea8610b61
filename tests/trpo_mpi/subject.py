from tests.contract.subjects import Subject

SUBJECT = Subject(
    small={"num_hidden": 8, "timesteps_per_batch": 64, "max_kl": 0.01, "normalize_observations": True},
    fits_values={"vf_stepsize": 0.05, "vf_iters": 5},
)
