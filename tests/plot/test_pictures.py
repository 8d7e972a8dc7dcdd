"""The library's pictures, read back from their axes."""

import numpy as np
import pytest
from scipy import signal

import streamsax
from streamsax import Stream, StreamsaxError, Symbolizer, letters, plot
from streamsax.core.events import Gap, Marker, Symbols
from streamsax.plot.canvas import new_axes
from streamsax.plot.overview import COLUMNS, Overview
from tests.plot.looking import cells, cuts_below, line, spelled


def noise(*shape):
    return np.random.default_rng(1).normal(size=shape)


def test_symbols_are_shown_with_the_cuts_that_judged_them():
    x = noise(323)
    x[:4] = np.nan
    ax = plot.symbols(x, segment=4, alphabet=4)
    symbols = Symbolizer(1, 4, 4).push(x)[1:, 0]
    assert spelled(ax) == letters(symbols)
    assert cuts_below(ax)[1:] == symbols[1:].tolist()
    assert ax.get_xlabel() == "frame"


def test_the_signal_is_drawn_as_filtered_and_in_seconds():
    x = noise(4000)
    x[0] = 0
    ax = plot.symbols(x + 4200, rate=100, highpass=2, last=10)
    seconds, drawn = line(ax, "signal")
    assert drawn == pytest.approx(signal.sosfilt(signal.butter(2, 2, "high", fs=100, output="sos"), x)[-80:])
    assert (ax.get_xlabel(), seconds[0], len(ax.texts)) == ("seconds", pytest.approx(39.2), 10)


def test_a_raster_names_the_date_that_it_starts_at():
    ax = plot.raster([1, 2, 3], times=1_700_000_050 + 60 * np.arange(3), segment="60s")
    assert ax.get_xlabel() == "seconds from 2023-11-14 22:14:00 UTC"


def test_timed_readings_lie_under_their_segments():
    ax = plot.symbols([1, 2, 3, 4], times=[6010, 6070, 6400, 6410], segment="60s")
    assert line(ax, "readings").tolist() == [[10, 70, 400, 410], [1, 2, 3, 4]]
    assert [text.xy[0] for text in ax.texts] == [30, 90, 150, 390]


def test_a_glitch_is_pointed_to_and_does_not_flatten_the_rest():
    x = noise(400)
    x[200] = 1e6
    ax = plot.symbols(x)
    assert ax.get_ylim()[1] < 10
    assert line(ax, "off the scale").tolist() == [[200], [1]]


def test_both_kinds_of_cuts_side_by_side():
    x = noise(4000)
    x[100] = 1e6
    figure = plot.compare_cuts(x, alphabet=4)
    for kind, above, below in zip(["gaussian", "quantile"], figure.axes, figure.axes[2:], strict=False):
        symbols = Symbolizer(1, alphabet=4, cuts=kind).push(x)[:, 0]
        assert spelled(above) == letters(symbols[-40:])
        assert [bar.get_height() for bar in below.patches] == pytest.approx(np.bincount(symbols) / 5)


def test_a_raster_has_each_symbol_and_name():
    x = noise(800, 3)
    x[80:160, 1] = np.nan
    ax = plot.raster(x, channels=["Fz", "$\\bad$", "Oz"], rate=100)
    ax.figure.canvas.draw()
    assert cells(ax).tolist() == Symbolizer(3).push(x).tolist()
    assert (ax.get_xlim(), ax.get_yticklabels()[2].get_text()) == ((0, 8), "Oz")
    assert ax.get_legend_handles_labels()[1] == ["missing"]


def test_a_calibration_applies():
    baseline, x = streamsax.calibrate(noise(800, 2), channels=["O1", "O2"]), noise(80) + 9
    assert spelled(plot.symbols(x, **baseline.keywords_for(["O2"]))) == "h" * 10


def test_a_long_raster_holds_means_and_keeps_gaps_and_markers_in_place():
    symbols = np.random.default_rng(0).integers(0, 8, (8 * COLUMNS, 2)).astype(np.uint8)
    overview = Overview(Stream(2, segment=1).settings)
    overview.take([Marker(1000, 1000, None, "early"), Gap(3000, 3000, "clock")])
    for seq in range(0, len(symbols), 333):
        overview.take([Symbols(seq, seq, None, symbols[seq : seq + 333], None)])
    overview.draw(ax := new_axes())
    assert cells(ax).tolist() == symbols.reshape(COLUMNS, 8, 2).mean(axis=1).round().tolist()
    assert (line(ax, "marker")[0], line(ax, "gap")[0]) == ([1000.5], [3000])
    assert "mean of 8" in ax.get_title("left")


def test_fifty_silent_years_take_no_memory():
    ax = plot.raster([1, 2, 3], times=[0, 1, 50 * 365 * 86400], segment="1s")
    assert len(cells(ax)) <= COLUMNS
    assert (ax.get_xlabel(), round(ax.get_xlim()[1])) == ("days", 50 * 365)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("draw", [plot.symbols, plot.raster, plot.compare_cuts])
@pytest.mark.parametrize(
    "x", [np.full(80, np.nan), np.full(80, 5.0), np.arange(8.0)], ids=["nan", "flat", "one"]
)
def test_dull_signals_draw_without_a_warning(draw, x, tmp_path):
    draw(x, alphabet=255).figure.savefig(tmp_path / "dull.png", dpi=20)
    assert (tmp_path / "dull.png").stat().st_size


def test_a_long_series_is_thinned_but_keeps_its_extremes():
    x = np.zeros(500_000)
    x[123_457] = 9
    drawn = plot.discords(x, [], 100).lines[0].get_ydata()
    assert (len(drawn), drawn.max()) == (20_000, 9)


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: plot.symbols(np.eye(20)), "one channel"),
        (lambda: plot.symbols(noise(7)), "shorter than one segment"),
        (lambda: plot.symbols(noise(70), last=0), "last must be"),
        (lambda: plot.raster(Symbolizer(2).push(noise(800, 2))), "not their symbols"),
        (lambda: plot.raster(noise(80), highpass=1), "needs rate"),
        (lambda: plot.compare_cuts(noise(80), cuts="gaussian"), "both kinds"),
        (lambda: plot.discords(noise(80), [(90, 1.0)], 5), "80 frames"),
    ],
)
def test_mistakes_are_named(draw, cause):
    with pytest.raises(StreamsaxError, match=cause):
        draw()
