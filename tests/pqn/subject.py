from tests.contract.subjects import Subject

SUBJECT = Subject(
    small={"num_hidden": 8, "nsteps": 16, "nminibatches": 2, "noptepochs": 2, "log_interval": 64},
    fits_values={"lr": lambda f: 0.05 * f},
    only_actions=("Discrete",),
)
