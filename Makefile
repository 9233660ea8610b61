PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
BUILT_FROM := pyproject.toml setup.py constraints.txt baselines/_kernels/compiled.c
PYTEST := $(BIN)/python -m pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder
QUICK := a2c bench config d4pg deepq/test_loss.py entrance envs_layer games/test_moves.py interface kit/test_own_algorithms.py limits logs \
	ppo2/test_model.py replay report sac td3 test_logger.py training/test_supervision.py

.PHONY: demo test test-quick lint docs benchmark

demo: $(VENV)/core
	$(BIN)/python -m baselines.run --alg=ppo2 --env=CartPole-v1 --num_timesteps=1e5 --seed=0 --log_path=runs/demo
	$(BIN)/baselines plot runs/demo -o runs/demo/curve.png

test: $(VENV)/dev
	$(BIN)/python -m compileall -q baselines
	$(PYTEST)

test-quick: $(VENV)/dev
	$(PYTEST) $(addprefix tests/,$(QUICK))

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/dev
	$(BIN)/python docs/generate_options.py

# The peers get an environment of their own, which keeps PyTorch out of ours.
benchmark: $(VENV)/dev
	$(PYTHON) -m venv $(VENV)-peers
	$(VENV)-peers/bin/python -m pip install --quiet --constraint constraints.txt ".[bench]"
	$(BIN)/python benchmarks/speed.py --peer_python=$(VENV)-peers/bin/python
	$(BIN)/python benchmarks/time_shares.py
	$(BIN)/python benchmarks/race.py --peer_python=$(VENV)-peers/bin/python

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/core: $(BUILT_FROM) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/dev: $(BUILT_FROM) | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	touch $@
