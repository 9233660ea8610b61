from tests.contract.subjects import Subject

SUBJECT = Subject(
    small={"num_hidden": 8, "nsteps": 32, "nminibatches": 2, "noptepochs": 2, "lr": lambda f: 0.01 * f},
    fits_values={"lam": 1, "lr": lambda f: 0.05 * f, "value_network": "copy"},
)
