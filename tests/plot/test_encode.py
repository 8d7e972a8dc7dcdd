"""``encode --plot`` draws the very symbols that it prints."""

import json
import os
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from matplotlib import pyplot

from streamsax import letters
from streamsax.cli import main
from streamsax.cli.picture import SymbolsPicture
from streamsax.sources.pieces import Description, Frames
from streamsax.stream import Stream
from tests.plot.looking import cells, cuts_below, line, spelled
from tests.sources.support import by_stream, table
from tests.support import COMMAND, rows_of, run


@pytest.fixture
def session(tmp_path, monkeypatch):
    """30 s at 100 Hz, with a marker, 50 lost frames, a dead stretch, and a clock reset near the end."""
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=(3000, 2)).cumsum(axis=0).round(3)
    x[1500:1600, 1] = np.nan
    rows = [
        [at % 2803 / 100, at % 256, *x[at], 7 * (at == 500)] for at in range(3000) if not 1000 <= at < 1050
    ]
    (tmp_path / "session.csv").write_text(table(["time", "counter", "Fz", "Cz", "marker"], rows))
    return "session.csv"


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--highpass 1 --notch 25 --cuts gaussian",
        "--band alpha --memory 64 --anomalies",
        "--segment 0.1s --lowpass 10",
        "--segment 0.25s --difference",
        "--calibration baseline.json --columns Cz,Fz",
    ],
)
def test_the_picture_is_of_what_is_printed(session, options, capsys):
    assert main(["calibrate", session, "--highpass", "1", "-o", "baseline.json"]) == 0
    command = ["encode", session, "--format", "jsonl", *options.split()]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert main([*command, "--plot", "out.svg"]) == 0
    assert capsys.readouterr().out == printed
    rows = rows_of(map(json.loads, printed.splitlines()))
    raster, closeup = pyplot.gcf().axes
    assert cells(raster).tolist() == [rows.get(seq, [255, 255]) for seq in range(max(rows) + 1)]
    last = [row[0] for row in rows.values()][-64:]
    assert spelled(closeup) == letters(last).replace("_", "")
    assert cuts_below(closeup) == [symbol for symbol in last if symbol != 255]
    assert line(raster, "marker")[0] == pytest.approx([5], abs=0.13)
    assert line(raster, "gap")[0][0] == pytest.approx(10.3, abs=0.1)


def test_each_step_is_the_mean_of_the_signal_under_it(session):
    assert main(["encode", session, "--highpass", "1", "--plot", "out.png"]) == 0
    ax = pyplot.gcf().axes[-1]
    (seconds, samples), (edges, means) = line(ax, "signal"), line(ax, "segment means")
    under = [
        np.nanmean(samples[(seconds > start) & (seconds < end)]) for start, end, _ in edges.reshape(-1, 3)
    ]
    assert under == pytest.approx(means[::3])


def test_each_stream_has_a_raster_and_those_left_out_are_counted(tmp_path, capsys):
    rows = [
        [f"s{key}", 1.7e9 + at, (at * 7 + key) % 11] for key in range(34) for at in range(2 + 38 * (key > 0))
    ]
    (tmp_path / "log.csv").write_text(table(["sensor", "time", "value"], rows))
    assert main(["encode", f"{tmp_path}/log.csv", "--format", "jsonl", "--plot", f"{tmp_path}/out.pdf"]) == 0
    out, err = capsys.readouterr()
    streams = by_stream(out.splitlines())
    shown = {ax.get_title("left").partition(":")[0]: cells(ax).tolist() for ax in pyplot.gcf().axes}
    assert shown == {f"s{key}": list(streams[f"s{key}"]["rows"].values()) for key in range(1, 32)}
    assert "shows 31 of 34 streams" in err


def test_memory_does_not_grow_with_the_recording(tmp_path):
    picture, stream = SymbolsPicture(f"{tmp_path}/out.png"), Stream(2)
    picture.open("long", stream.settings)
    piece = Frames(Description("long", ("0", "1")), np.random.default_rng(0).normal(size=(1 << 18, 2)))

    def peak_of(pieces):
        tracemalloc.reset_peak()
        for _ in range(pieces):
            picture.take("long", piece, piece.play(stream) + stream.mark("again"))
        return tracemalloc.get_traced_memory()[1]

    picture.take("long", piece, piece.play(stream))
    tracemalloc.start()
    try:
        assert peak_of(12) * 1.1 > peak_of(24)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("out.csv", "plot must be"),
        ("", "plot must be"),
        ("nowhere/out.png", "no folder"),
        ("dir.png", "a folder"),
    ],
)
def test_a_bad_path_is_refused_before_any_work(session, path, cause, capsys):
    os.mkdir("dir.png")
    assert main(["encode", session, "--plot", path]) == 1
    out, err = capsys.readouterr()
    assert (out, cause in err) == ("", True)


def test_without_matplotlib_it_says_how_to_get_it(session, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["encode", session, "--plot", "out.png"]) == 1
    out, err = capsys.readouterr()
    assert (out, 'pip install ".[plot]"' in err) == ("", True)


def test_too_few_frames_leave_no_picture(session, capsys):
    assert main(["encode", session, "--time", "none", "--segment", "5000", "--plot", "out.png"]) == 1
    assert "no whole segment" in capsys.readouterr().err
    assert not os.path.exists("out.png")


def test_no_display_is_needed_whatever_backend_is_set(session, tmp_path):
    done = run("encode", session, "--plot", "out.png", env={**os.environ, "MPLBACKEND": "module://absent"})
    assert done.returncode == 0
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_a_pipe_is_drawn_at_ctrl_c(tmp_path):
    command = [*COMMAND, "encode", "-", "--plot", tmp_path / "out.png"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"1.5\n7.5\n2.5\n" * 40)
        process.stdin.flush()
        assert len(process.stdout.readline().strip()) == 15
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert (tmp_path / "out.png").stat().st_size
