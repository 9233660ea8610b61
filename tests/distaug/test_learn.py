import copy
import json
import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest

import baselines
from baselines import RunOptions, UsageError, distaug
from baselines.distaug.agent import Agent
from baselines.kit import keras
from baselines.kit.testing import Contract
from tests.a2c.updates import skip_updates
from tests.distaug.images import dark, shapes, share_of_dark
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import short_runs, unoptimized_graphs  # noqa: F401
from tests.support import flat_weights, read_rows

IMAGES = 17 * shapes(20, np.random.default_rng(0))
SMALL = {"layers": 1, "width": 8, "levels": 16, "batch_size": 4, "warm_up_steps": 2, "num_samples": 0, "seed": 0}


def learn(**keywords):
    return distaug.learn(**{"data": IMAGES, "total_timesteps": 1} | SMALL | keywords)


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    folder = tmp_path_factory.mktemp("distaug")
    np.save(folder / "images.npy", IMAGES)
    own = {"dropout": 0.1, "augmentations": "rotation,randaugment", "num_samples": 3, "log_interval": 2, "lr": 0.02}
    return Contract(distaug.learn, folder, 8, data=str(folder / "images.npy"), **SMALL | own)


@pytest.mark.parametrize("check", ["resuming", "seeds", "warm_up", "bad_options", "help"])
def test_the_contract(contract, check):
    getattr(contract, f"check_{check}")()


def test_a_run_repeats_from_its_config(contract):
    repeated = contract.repeat("repeated", eval_interval=None, eval_episodes=None, num_samples=0)
    np.testing.assert_equal(repeated.get_state(), contract.model.get_state())


def test_the_logs_have_the_bits_of_both_parts_and_the_folder_a_picture(contract):
    model, rows = contract.model, read_rows(contract.folder / "unbroken/progress.csv")
    assert [float(row["lr"]) for row in rows] == pytest.approx(0.01 + 0.01 * np.cos(np.pi * np.array([0, 1, 3, 5]) / 6))
    assert float(rows[-1]["train_bits_per_dim"]) == pytest.approx(model.score(IMAGES[:18]).mean())
    assert float(rows[-1]["validation_bits_per_dim"]) == pytest.approx(model.score(IMAGES[18:]).mean())
    picture = cv2.imread(str(contract.folder / "unbroken/samples.png"), cv2.IMREAD_GRAYSCALE)
    np.testing.assert_array_equal(picture[102:198:12, 2:98:12], model.sample(3, seed=0)[2, ..., 0])


def test_a_loaded_model_samples_and_scores(contract):
    bits, samples = contract.model.score(IMAGES), contract.model.sample(3, seed=1)
    model = baselines.load(contract.folder / "unbroken")
    np.testing.assert_array_equal(model.sample(3, seed=1), samples)
    assert samples.shape == (3, 8, 8, 1) and samples.dtype == np.uint8 and not (samples % 17).any()
    assert (model.sample(3, seed=2) != samples).any()
    for form in (IMAGES[..., None], IMAGES[:, None] / 255, list(IMAGES), contract.folder / "images.npy"):
        np.testing.assert_array_equal(model.score(form), bits)
    assert model.score(IMAGES[3]) == pytest.approx(bits[3]) and model.score(IMAGES[:1]).shape == (1,)
    started = distaug.learn(total_timesteps=0, load_path=contract.folder / "unbroken")
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), started):  # noqa: S301
        np.testing.assert_equal(other.get_state()["weights"], model.get_state()["weights"])
    for wrong in (lambda: model.score(np.zeros((2, 9, 9))), lambda: model.score([]), lambda: model.sample(0)):
        with pytest.raises(UsageError):
            wrong()


def test_a_resume_refuses_other_images(contract):
    np.save("reversed.npy", IMAGES[::-1])
    with pytest.raises(UsageError, match="data was 20 images with the checksum"):
        contract.model and contract.learn("unbroken", data="reversed.npy", resume=True)


def test_a_model_of_several_sources_goes_on_with_one_but_not_with_another_size():
    start = learn(data=[IMAGES, 255 - IMAGES], augmentations="source", total_timesteps=0)
    np.testing.assert_array_equal(flat_weights(learn(load_path=start, total_timesteps=0, seed=1)), flat_weights(start))
    with pytest.raises(UsageError, match="is for images of 8x8 pixels with 1 channel, and these come to 6x6"):
        learn(load_path=start, data=IMAGES[:, :6, :6])


def test_weights_decay_but_biases_and_gains_do_not_and_the_average_follows():
    """In the first step only the logits' layer has a gradient, because it starts at zero."""
    before = [weight.numpy() for weight in learn(total_timesteps=0).agent.network.weights]
    agent = learn(lr=0.2, weight_decay=3, weight_averaging=0.05, validation_fraction=0, log_path="run").agent
    assert any(old.ndim == 1 and old.all() for old in before)
    for old, new, mean in zip(before[:-2], agent.network.weights, agent.average.weights, strict=False):
        np.testing.assert_allclose(new, old * (0.7 if old.ndim > 1 else 1), atol=1e-6)
        np.testing.assert_allclose(mean, 0.05 * old + 0.95 * new.numpy(), atol=1e-6)

    # Arrays stay out of the run's folder, so a resume needs them again.
    assert json.loads(Path("run/metadata.json").read_text())["arguments"]["data"] == "<arrays>"
    with pytest.raises(UsageError, match="There are no images"):
        distaug.learn(total_timesteps=2, log_path="run", resume=True)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"data": None}, "There are no images"),
        ({"data": np.zeros((50, 4))}, "holds no images"),
        ({"data": IMAGES[:1]}, "none to train on"),
        ({"data": [IMAGES, IMAGES[:, :7]]}, "Give all the same size"),
        ({"data": np.zeros((2, 999, 999), bool), "image_size": 999, "attention": "dense"}, "Use local and strided"),
        ({"batch_size": 2**24, "width": 512}, "batch_size, image_size"),
        ({"width": 10**6}, "Lower width or layers"),
        ({"width": 10}, "multiple of 4"),
        ({"attention": "sparse"}, "Choose from dense, local, strided"),
        ({"attention": ["local", "strided"]}, "Raise layers"),
        ({"levels": 300}, "from 2 to 256"),
        ({"num_orders": 9}, "is for the augmentation random_order"),
        ({"augmentations": "none", "conditional": False}, "no effect"),
        ({"env": "CartPole-v1"}, "Leave out env"),
        ({"options": RunOptions(eval_env="CartPole-v1")}, "Leave out eval_env"),
        ({"target_return": 1}, "Leave out target_return"),
        ({"num_hidden": 8}, "Leave out num_hidden"),
        ({"network": "cnn"}, "Leave out network"),
        ({"optimizer": keras.optimizers.SGD()}, "warm_up_steps scales lr"),
    ],
)
def test_refusals_come_before_the_folder(keywords, message):
    with pytest.raises(UsageError, match=message):
        learn(log_path="run", **keywords)
    assert not Path("run").exists()


def test_samples_are_like_the_untransformed_images():
    """benchmarks/distaug.py has the control, in which the model isn't told the transformation."""
    data, quick = dark(100, np.random.default_rng(0), side=4), {"lr": 0.02, "batch_size": 32, "total_timesteps": 150}
    model = learn(data=data, augmentations="inversion", **quick)
    assert share_of_dark(model.sample(400, seed=0)) > 0.95
    assert model.score(data).mean() == pytest.approx(2, abs=0.15)  # four levels are equally likely


@pytest.mark.parametrize("conditional", [True, False])
def test_only_a_conditional_model_gets_the_choices_and_the_moved_coordinates(conditional, monkeypatch):
    updates = skip_updates(monkeypatch)
    monkeypatch.setattr(Agent, "bits", lambda _, images: np.zeros(len(images)))
    learn(data=np.stack([IMAGES[0]] * 2), augmentations="rotation", conditional=conditional, batch_size=32)
    ((batch, *_),) = updates
    assert [len(np.unique(column, axis=0)) for column in batch] == ([4, 4, 4] if conditional else [4, 1, 1])


def test_ranks_share_weights_and_scores():
    run_on_two_ranks("tests.distaug.test_learn")
    np.testing.assert_array_equal(np.load("0.npy"), np.load("1.npy"))


if __name__ == "__main__":
    from mpi4py import MPI

    rank, rows = MPI.COMM_WORLD.rank, []
    with unoptimized_graphs():
        model = learn(total_timesteps=3, callbacks=[lambda status: rows.append(status.metrics)])
        assert rows[-1]["validation_bits_per_dim"] == pytest.approx(model.score(IMAGES[18:]).mean())
    np.save(f"{rank}.npy", flat_weights(model))
    for data, message in ((IMAGES[rank:], "different images"), (["absent.npy", IMAGES][rank], "absent.npy|data")):
        with pytest.raises(UsageError, match=message):
            learn(data=data)
