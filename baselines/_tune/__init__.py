"""A search for hyperparameters: its space, its journal, its trials, and the verdict on the best of them."""
