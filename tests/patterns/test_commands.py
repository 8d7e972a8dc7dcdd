"""``streamsax discords`` and ``streamsax motifs``."""

import json

import numpy as np
import pytest
from matplotlib import pyplot

from streamsax.cli import main
from tests.support import run, shared


@pytest.fixture(autouse=True)
def no_screen():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture
def recording(tmp_path):
    x = np.random.default_rng(0).normal(size=600).cumsum()
    x[400:440] = x[100:140] * 2
    lines = [f"{1.7e9 + row / 10},{value},{5 + row % 3}" for row, value in enumerate(x)]
    (tmp_path / "log.csv").write_text("\n".join(["time,$\\odd$,steady", *lines]))
    return str(tmp_path / "log.csv")


def test_discords_of_the_ecg_with_a_plot(tmp_path):
    done = run("discords", shared("data/discords/ecg0606_1.csv"), "-k", 2, "--plot", tmp_path / "ecg.png")
    assert [line.split()[-2:] for line in done.stdout.splitlines()] == [
        ["start", "distance"],
        ["430", "5.279080"],
        ["318", "4.175756"],
    ]
    assert (tmp_path / "ecg.png").read_bytes().startswith(b"\x89PNG")


def test_motifs_as_json_with_times(recording, tmp_path, capsys):
    assert main(["motifs", recording, "--window", "4s", "-k1", "--json", "--plot", f"{tmp_path}/m.svg"]) == 0
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["start"], first["other"], first["distance"], first["window"]) == (100, 400, 0, 40)
    assert (first["time"], first["other_time"], second["channel"]) == (1.7e9 + 10, 1.7e9 + 40, "steady")
    assert (tmp_path / "m.svg").stat().st_size


def test_a_channel_without_discords_is_named(recording, capsys):
    assert main(["discords", recording, "--window", "30"]) == 0
    assert "steady has no discords" in capsys.readouterr().err


def test_no_window_spans_a_break(tmp_path, capsys):
    times, wave = np.arange(400) / 10, np.sin(np.arange(400) * np.pi / 10)
    rows = [f"{1.7e9 + t},{v}" for t, v in zip([*times, *times], [*wave, *-wave], strict=True)]
    (tmp_path / "reset.csv").write_text("\n".join(["time,value", *rows]))
    assert main(["discords", str(tmp_path / "reset.csv"), "--window", "20"]) == 0
    assert "no discords" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--window", "400"], "half of the 600"),
        (["--window", "x"], "window must be"),
        (["-k", "0"], "k must be"),
        (["--plot", "picture.csv"], "plot must be"),
        (["--plot", "nowhere/picture.png"], "no folder"),
    ],
)
def test_mistakes_are_named(recording, options, cause, capsys):
    assert main(["discords", recording, *options]) == 1
    assert cause in capsys.readouterr().err
