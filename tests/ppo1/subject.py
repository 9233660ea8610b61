from tests.contract.subjects import Subject

SUBJECT = Subject(
    small={
        "num_hidden": 8,
        "timesteps_per_actorbatch": 32,
        "optim_batchsize": 16,
        "optim_epochs": 2,
        "optim_stepsize": 0.01,
        "schedule": "linear",
    },
    fits_values={"lam": 1, "optim_stepsize": 0.05},
)
