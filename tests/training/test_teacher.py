from dataclasses import replace

import pytest
import torch

from ungrain.errors import InputError
from ungrain.networks import Output
from ungrain.networks.model_file import load_model
from ungrain.training.batches import Batch
from ungrain.training.loop import Run, train
from ungrain.training.losses import Objective
from ungrain.training.recipe import load_recipe
from ungrain.training.teacher import Teacher


@pytest.fixture
def batch():
    """A noisy patch that is too bright, and a noise-free one with a fine texture."""
    grain = 0.05 * torch.randn(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    clean = torch.cat([torch.full_like(grain, 0.5), 0.5 + grain])
    noisy = torch.cat([0.52 + grain, 0.5 + grain])
    return Batch(noisy, clean, torch.zeros_like(clean), torch.ones(2, dtype=bool), torch.ones(2, 2, 8, 8))


@pytest.fixture(scope="module")
def teacher():
    return Teacher("fast", torch.device("cpu"), views=1)


def test_a_teacher_denoises_and_leaves_colour_and_clean_patches_to_the_truth(batch, teacher):
    taught = teacher(batch).taught
    assert 0 < taught[0].std() < 0.01
    torch.testing.assert_close(taught[0].mean((1, 2)), torch.full((3,), 0.5))
    assert taught[1].equal(batch.clean[1])


def test_a_teacher_works_at_full_strength_whatever_the_patch_trains(batch, teacher):
    assert teacher(batch._replace(strength=0 * batch.strength)).taught.equal(teacher(batch).taught)


def test_a_teacher_s_result_turns_with_its_batch(batch):
    turned = batch._replace(taught=batch.noisy).turned(5)
    assert turned.taught.equal(turned.noisy)


def test_the_loss_is_least_at_the_recipe_s_share_of_the_way_to_the_teacher(batch):
    objective = Objective(load_recipe("fast", {"loss": {"teacher": 0.75}}))
    batch = batch._replace(taught=batch.clean + 0.1)
    losses = {
        share: objective(Output(batch.clean + 0.1 * share - batch.noisy, None, None, None), batch)
        for share in (0, 0.7, 0.75, 0.8, 1)
    }
    assert min(losses, key=lambda share: losses[share]["reconstruction"]) == 0.75


def test_a_teacher_changes_the_weights_and_is_named_in_the_history(material, tmp_path):
    def trained(teacher):
        recipe = load_recipe(material / "tiny.toml", {"loss": {"teacher": float(bool(teacher))}})
        folder = tmp_path / str(teacher)
        network, _, info = load_model(train(Run(recipe, folder, [material / "clean"], teacher=teacher)))
        assert info.history[-1]["teacher"] == teacher
        return network.unet.head.weight

    assert not trained("fast").equal(trained(None))


def test_a_teacher_and_its_share_are_refused_without_each_other(material, tmp_path):
    plain = Run(load_recipe("fast"), tmp_path / "run", [material / "clean"])
    for run in (replace(plain, teacher="best"), replace(plain, recipe=load_recipe("fast-distil"))):
        with pytest.raises(InputError, match="--teacher"):
            train(run)
    assert not plain.folder.exists()
