import pytest
from hypothesis import given
from hypothesis import strategies as st

from ungrain.errors import InputError
from ungrain.training.recipe import load_recipe, named


def written(tmp_path, text, encoding="utf-8"):
    (tmp_path / "mine.toml").write_text(text, encoding=encoding)
    return load_recipe(tmp_path / "mine.toml")


@pytest.mark.parametrize("name", [name for name in named() if name.startswith("cbdnet-")])
def test_each_variant_differs_from_the_paper_in_one_setting(name):
    paper, variant = load_recipe("cbdnet").model_dump(), load_recipe(name).model_dump()
    (table,) = [key for key in paper if paper[key] != variant[key]]
    assert sum(paper[table][key] != variant[table][key] for key in paper[table]) == 1


def test_the_papers_schedule():
    recipe = load_recipe("cbdnet")
    assert recipe.steps == 400_000
    assert [recipe.at(share)[1] for share in (0, 0.49, 0.5, 1)] == [1e-3, 1e-3, 5e-4, 5e-4]
    assert {(stage.batch, stage.patch) for stage in recipe.stages} == {(32, 128)}


@given(st.floats(0, 1))
def test_a_falling_rate_falls_evenly(share):
    assert load_recipe("finetune").at(share)[1] == pytest.approx(3e-4 * (1 - share), abs=1e-12)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("loss.alpah = 0.4", "unknown key 'loss.alpah'"),
        ("network.widht = 8", "unknown key 'network.widht'"),
        ("optimiser = 'adam'", "unknown key 'optimiser'"),
        ("stages = [{steps = 1, learning_rate = 1, pach = 3}]", "unknown key 'stages.0.pach'"),
        ("stages = [{steps = 1, learning_rate = 1, patch = 50}]", "patch.*multiple of 16"),
        ("data.noise = 'poisson'", "'poisson' is not one of"),
        ("loss.alpha = 3", "loss.alpha"),
        ("network.width = 0", "network.width"),
        ("data.views = 5", "multiple of data.views"),
        ("format = 2", "format"),
        ("loss.alpha = 0,4", "line 2"),
    ],
)
def test_a_mistake_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        written(tmp_path, f'extends = "cbdnet"\n{line}')


def test_a_recipe_saved_by_notepad_reads_the_same(tmp_path):
    assert written(tmp_path, 'extends = "cbdnet"\r\nloss.alpha = 0.4\r\n', "utf-8-sig") == load_recipe(
        "cbdnet-alpha-0.4"
    )


def test_a_recipe_extends_its_neighbour_but_not_itself(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "fast"\nseed = 7\nnetwork.kind = "cbdnet"')
    recipe = written(tmp_path, 'extends = "base.toml"')
    assert (recipe.seed, recipe.network.width) == (7, 64)
    with pytest.raises(InputError, match="extends itself"):
        written(tmp_path, 'extends = "mine.toml"')
