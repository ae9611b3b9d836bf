"""What the prose of lectures 13 to 16 says about their explorers."""

import nbformat
import numpy as np
import pytest
from scipy import ndimage, special

from bnn_teach._classroom.book.chapter import book_settings
from bnn_teach._classroom.stills import is_explorer
from bnn_teach._files import shipped_notebooks
from bnn_teach.explorers.frame.stage import DRAFT

pytestmark = pytest.mark.classroom


@pytest.fixture
def at(built_in_lecture):
    def result(number, index, **values):
        explorer = built_in_lecture(number)[index]
        return explorer.set(**explorer._scene.defaults | values).result

    return result


@pytest.mark.parametrize("number", ["09", "13", "14", "15", "16"])
def test_each_try_can_be_reached(built_in_lecture, number):
    path = next(shipped_notebooks().glob(f"lectures/{number}_*.ipynb"))
    cells = [c for c in nbformat.read(path, 4).cells if any(map(is_explorer, c.get("outputs", [])))]
    for cell, explorer in zip(cells, built_in_lecture(number), strict=True):
        stops = {control.name: control.stops for control in explorer._scene.controls.values()}
        assert all(
            v in stops[name] for one in book_settings(cell)["tries"] for name, v in one.items()
        )


def test_student_t_follows_a_near_outlier_and_lets_a_far_one_go(at, built_in_lecture):
    good = built_in_lecture("13")[0]._scene.defaults["data"][:8]
    heights, ticks = np.arange(-4, 1.1, 0.25), np.linspace(-3, 3, 181)
    slopes = [at("13", 0, data=[*good, (2, y)])[1].sum(axis=0) @ ticks for y in heights]
    assert -0.1 < heights[np.argmin(slopes)] < 0.6 and slopes[0] == pytest.approx(0.5, abs=0.03)


def test_points_on_two_lines_give_student_t_three_peaks(at, built_in_lecture):
    data = built_in_lecture("13")[0]._scene.defaults["data"]
    moved = [(x, -1.25 * x) if x in (-2, -1.5) else (x, y) for x, y in data]
    mass = at("13", 0, data=moved)[1]
    peaks = (mass == ndimage.maximum_filter(mass, 5)) & (mass > 0.01 * mass.max())
    slopes = np.linspace(-3, 3, 181)[np.nonzero(peaks)[1]]
    old, new, between = slopes[np.argsort(-mass[peaks])]
    assert [old, new] == pytest.approx([0.5, -1.25], abs=0.1) and new < between < old
    assert built_in_lecture("13")[0].figure.axes[1].get_xlim()[0] < new - 0.2


def test_a_posterior_beyond_the_grid_is_not_drawn(at, built_in_lecture):
    at("13", 0, data=[(-1, 3.8), (0, 3.8), (1, 3.8)])
    assert "runs off the grid" in built_in_lecture("13")[0].figure.texts[0].get_text()


@pytest.mark.parametrize(
    ("family", "mean"), [("Gaussian", 4), ("Laplace", 6.6), ("Student's t", 7.5)]
)
def test_a_heavier_tailed_prior_gives_way_to_a_large_reading(at, family, mean):
    found = at("13", 1, family=family)[-1] @ np.linspace(-24, 24, 961)
    assert found == pytest.approx(mean, abs=0.06)


def test_the_grid_holds_the_widest_posterior(at):
    masses = at("13", 1, family="Gaussian", prior_sd=5, noise_sd=3)[-1]
    assert masses @ np.linspace(-24, 24, 961) == pytest.approx(8 * 25 / 34, abs=1e-4)


def test_one_point_favours_no_length_scale(at, built_in_lecture):
    at("14", 0, data=[(0, 1)])
    assert "best" not in built_in_lecture("14")[0]._scene.readout()


def test_neighbours_that_disagree_shorten_the_length_scale_but_leave_the_band(at, built_in_lecture):
    first, *rest = built_in_lecture("14")[0]._scene.defaults["data"]
    before, after = at("14", 0), at("14", 0, data=[first, (rest[0][0], -2.5), *rest[1:]])
    assert np.allclose(before[1], after[1]) and after[3].argmax() < before[3].argmax()


def test_far_from_the_data_map_is_certain_and_the_average_is_not(at):
    plain, averaged = (np.maximum(p, 1 - p)[[0, 60, -61, -1]] for p in at("14", 2)[:2])
    assert np.median(plain) > 0.999 and 0.5 < averaged.min() < averaged.max() < 0.95


def test_dropouts_spread_does_not_shrink_with_the_data(at):
    few, many = (at("15", 0, count=count) for count in (20, 2000))
    assert [few[2].sd[0], many[2].sd[0]] == pytest.approx([0.18, 0.02], abs=0.005)
    assert [few[3][:, 0].std(), many[3][:, 0].std()] == pytest.approx([0.2, 0.2], abs=0.05)
    assert at("15", 0, count=2000, dropout_rate=0.01)[3][:, 0].std() > 3 * many[2].sd[0]


def test_sgld_is_too_short_with_a_small_step_and_too_wide_with_a_large_one(at):
    def ratios(**values):
        posterior, w = at("15", 1, **values)
        variances, directions = np.linalg.eigh(posterior.covariance)
        return (w @ directions).std(axis=0) / np.sqrt(variances)

    assert ratios(step_size=0.0001)[1] < 0.6
    across, along = ratios(step_size=0.03)
    assert across == pytest.approx(1.5, abs=0.15) and along == pytest.approx(1, abs=0.15)
    assert ratios(temperature=0.25) == pytest.approx(ratios() / 2)


@pytest.mark.parametrize("seed", range(5))
def test_even_spacing_beats_the_network_which_measures_near_an_end(at, seed):
    _, players = at("16", 1, choices=[(x, 0) for x in np.linspace(-2.5, 2.5, 6)], seed=seed)
    yours, networks = (np.mean(sd**2) for _, _, _, sd, _ in players)
    assert yours < networks and {0, 1, 2, 78, 79, 80} & set(players[1][0])


def test_the_game_starts_empty_counts_the_tries_and_names_the_winner(at, built_in_lecture):
    def read_out():
        return game._scene.picture(DRAFT) and game._scene._stage()._readout.get_text()

    game = built_in_lecture("16")[1]
    at("16", 1)
    assert read_out().startswith("0 of 6")
    for places, ending in [(np.linspace(-2.5, 2.5, 6), "You win."), (np.zeros(6), "network wins.")]:
        game.set(choices=[(x, 0) for x in places[:5]])
        assert read_out().startswith("5 of 6") and "win" not in read_out()
        game.set(choices=[(x, 0) for x in places])
        assert read_out().endswith(ending)
    game.set(seed=7)
    assert read_out().startswith("0 of 6")


def test_the_joint_loss_falls_as_the_coin_becomes_less_known(at):
    heads = np.arange(11)
    log_probs = special.betaln(0.01 + heads, 10.01 - heads) - special.betaln(0.01, 0.01)
    exact = -special.comb(10, heads) * np.exp(log_probs) @ log_probs / 10
    assert at("15", 2, concentration=0.01)[-1] == pytest.approx(exact, abs=0.005)
    assert round(exact, 1) == 0.1
    assert at("15", 2, concentration=0.01, tosses=1)[-1] == pytest.approx(np.log(2))
    assert at("15", 2, concentration=100)[-1] == pytest.approx(np.log(2), abs=0.001)
