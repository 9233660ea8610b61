from tests.contract.subjects import Subject

SUBJECT = Subject(
    small={"num_hidden": 8, "nsteps": 32, "nminibatches": 2, "noptepochs": 2, "lr": 0.01, "log_interval": 32},
    fits_values={"lr": lambda f: 0.05 * f, "popart_rate": 0.01, "value_network": "copy"},
)
