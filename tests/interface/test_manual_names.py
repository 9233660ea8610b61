"""A program that follows the manual finds every name and flag that it shows."""

import pytest

from tests.interface.manual import PAGES, read_page, unknown_flags, unknown_names


@pytest.mark.parametrize("page", PAGES)
def test_every_name_and_flag_exists(page):
    text = read_page(page)
    assert unknown_names(text) + unknown_flags(text) == []


@pytest.mark.parametrize(
    ("text", "unknown"),
    [
        ("`baselines.load`, `baselines.lode` and `baselines.RunOptions.callbacks`", "baselines.lode"),
        ("`from baselines.bench import Monitor, Minotaur`", "baselines.bench.Minotaur"),
        ("`run.main(args)`, `run.build()`, `run.rng` and `run.rngs`", "run.rngs"),
        ("`logger.logkv(key)` and `tf_util.save(path)`", "tf_util.save"),
        ("```python\nfrom baselines import (\n    ppo2,\n    ppo3,\n)\n```", "baselines.ppo3"),
        ("```python\nfrom baselines import logger as log\nlog.info(log.shout())\n```", "baselines.logger.shout"),
        ("`--num_env`, `--gamma`, `--num_hidden` and `--gama`", "--gama"),
        ("```sh\nbaselines plot runs \\\n  --gamma=1\n```", "plot --gamma"),
    ],
)
def test_the_check_finds_what_is_missing(text, unknown):
    assert unknown_names(text) + unknown_flags(text) == [unknown]
