from pathlib import Path

import pytest
from matplotlib.figure import Figure

from llp_lightning.cli.studies.plots import draw_sweep


@pytest.fixture
def panels(monkeypatch):
    """Draw a sweep, and return the panels that show its metric, by their parameter."""

    def draw(points, scores):
        figures = []
        monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
        draw_sweep(points, scores, 0, "error", Path("sweep.png"))
        return {axes.get_xlabel(): axes for axes in figures[0].axes if axes.get_ylabel() == "error"}

    return draw


def curves(axes):
    return {line.get_label(): list(line.get_ydata()) for line in axes.lines}


def test_a_grid_sweep_has_a_curve_for_each_value_of_the_other_parameter(panels):
    points = [{"alpha": alpha, "rate": rate} for alpha in (4, 0.5, 1) for rate in (0, 0.1)]
    drawn = panels(points, [1, 2, 3, 4, 5, 6])
    assert [label.get_text() for label in drawn["alpha"].get_xticklabels()] == ["0.5", "1", "4"]
    assert curves(drawn["alpha"]) == {"rate=0": [3, 5, 1], "rate=0.1": [4, 6, 2]}
    assert curves(drawn["rate"]) == {"alpha=4": [1, 2], "alpha=0.5": [3, 4], "alpha=1": [5, 6]}


def test_a_few_random_runs_are_dots_on_a_scale_of_numbers(panels):
    points = [{"alpha": 1 + n / 7, "rate": 10 ** (-n - 0.5)} for n in (3, 1, 2)]
    drawn = panels(points, [1, 2, 3])
    assert not drawn["alpha"].lines and drawn["rate"].get_xscale() == "log"
    assert drawn["alpha"].collections[0].get_offsets().tolist() == [[1 + 3 / 7, 1], [1 + 1 / 7, 2], [1 + 2 / 7, 3]]


def test_names_and_nulls_keep_the_order_of_the_file(panels):
    drawn = panels([{"pooling": value} for value in ("mean", None, "cls")], [1, 2, 3])
    assert [label.get_text() for label in drawn["pooling"].get_xticklabels()] == ["mean", "None", "cls"]
