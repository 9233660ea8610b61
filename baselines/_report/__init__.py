"""`baselines report`: from run folders to scores, statistics and a page."""
