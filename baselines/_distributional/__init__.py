"""What c51, qrdqn, iqn and rainbow share: Q-learning of the whole distribution of returns."""
