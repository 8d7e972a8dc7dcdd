import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamsax import StreamsaxError, read
from streamsax.sources import duck, text
from tests.sources.support import opened, reasons, signal, table

NAMES = ["Fp1", "Cz (µV)", "Température"]


def commas(text):
    return text.replace(",", ";").replace(".", ",")


def with_line(text, at, line):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:at], line, *lines[at:]])


SAVED_AS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "padded": lambda text: text.replace(",", " , "),
    "decimal commas": commas,
    "quoted decimal commas": lambda text: "".join(
        '"' + line.replace(",", '";"').replace(".", ",").replace(";", ",") + '"\n'
        for line in text.splitlines()
    ),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "double spaced": lambda text: text.replace("\n", "\r\r\n"),
    "no last line end": str.rstrip,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "utf-16, big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "windows-1252": lambda text: commas(text).encode("cp1252"),
    "title": lambda text: "Session 12, 3 March 2024\n\n" + text,
    "padded title": lambda text: "Report,,\nExported,2024-03-01,\n,,\n" + text,
    "sep line": lambda text: "sep=;\n" + commas(text),
    "comments": lambda text: "# made by a logger\n" + with_line(text, 50, "# paused, 1,2,3\n"),
    "commented header": lambda text: "# " + text,
    "units": lambda text: with_line(text, 1, "uV,uV,°C\n"),
    "empty rows": lambda text: with_line(with_line(text, 70, ",,\n"), 9, "\n") + "\n,,\n",
    "repeated header": lambda text: with_line(text, 100, text.partition("\n")[0] + "\n"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "footer": lambda text: text + "End of export\n",
    "minus signs": lambda text: text.replace("-", "\u2212"),
}


@pytest.mark.parametrize("frames", [200, 6000], ids=["line by line", "by DuckDB"])
@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, way, frames):
    values = signal(frames)
    recording = opened(tmp_path, SAVED_AS[way](table(NAMES, values)))
    assert recording.channels == NAMES
    assert np.array_equal(recording.array(), values)


@pytest.mark.parametrize(
    ("content", "channels", "expected"),
    [
        ("1.5\n-2\n3e2\n", ["0"], [[1.5], [-2], [300]]),
        ("  1.5   2\n -2.0  30\n", ["0", "1"], [[1.5, 2], [-2, 30]]),
        ("temp\n21,5\n21,7\n", ["temp"], [[21.5], [21.7]]),
        ("21,5\n22\n21,7\n", ["0"], [[21.5], [22], [21.7]]),
        ("21,5\n21,7\n", ["0", "1"], [[21, 5], [21, 7]]),
        ("0,1\n0.5,0.25\n0.1,0.3\n", ["0", "1"], [[0.5, 0.25], [0.1, 0.3]]),
        (",a\n0,5.5\n1,6.5\n2,4.0\n", ["a"], [[5.5], [6.5], [4]]),
        ('"a" "b"\n"1" 5.5 1\n"2" 6.5 3\n', ["a", "b"], [[5.5, 1], [6.5, 3]]),
        ('a,b\n"1,234.5",1\n987.25,2\n"2,000",3\n', ["a", "b"], [[1234.5, 1], [987.25, 2], [2000, 3]]),
        ("a,a\n1,2\n4,3\n", ["a", "a.1"], [[1, 2], [4, 3]]),
        ("a,b\n1,NA\nNaN,NaN\n,4\nERR,5\n", ["a", "b"], [[1, None], [None, None], [None, 4], [None, 5]]),
        ('a\n1\n""\n3\n', ["a"], [[1], [None], [3]]),
        ("time,a\n0,1\n1,\n2,3\nTotal,4\n", ["a"], [[1], [None], [3]]),
        ('a,note\n1,"two\nlines"\n2,x\n', ["a"], [[1], [2]]),
    ],
)
def test_small_files(tmp_path, content, channels, expected):
    recording = opened(tmp_path, content)
    assert recording.channels == channels
    np.testing.assert_array_equal(recording.array(), np.array(expected, float))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("\n \n", "it is empty"),
        ("a,b\n", "no rows of numbers"),
        ("name,colour\nann,red\nbob,blue\n", "no rows of numbers"),
        ("time,label\n1,2\n2,2\n", "no column holds numbers that look like a signal"),
        (bytes(range(256)) * 20, "it is not text"),
        ("a,b\n1,2\n3,4.5.6\n5,6\n", "line 3 has '4.5.6' in column 'b', which is not a number"),
        ("a,b\n1,5,2,5\n1,5,2,5\n", "line 2 has 4 cells, but the table has 2 columns"),
        ('a,b\n1,2\n3,4\n3,4\n5,"6\n7,8\n', "line 5 opens a quote"),
        ("a,b\n1,2\n3,4\n5,6\nb,a\n7,8\n", "line 5 starts a table with other columns"),
        ("a;b\n1,234;1\n987;2\n", "may have decimals or thousands: pass --decimal"),
        ("a;b\n1,234;1,5\n987;2,5\n", "'1,234' may have decimals or thousands"),
        ("a;b;c\n1,234;1,5;7\n1,234,567;2,5;7\n", "'1,234' may have decimals or thousands"),
        ("time,a\n01/02/2024 10:00,1\n01/03/2024 10:00,2\n", "day or the month first: pass --dates"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(StreamsaxError, match=cause):
        opened(tmp_path, content).array()


def test_one_ambiguous_day_gives_times_from_its_midnight(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BATCH_BYTES", 50)
    rows = "01/02/2024 23:58,1\n01/02/2024 23:59,1\n02/02/2024 00:00,1\n01/03/2024 00:00,1\n"
    recording = opened(tmp_path, "time,a\n" + rows)
    assert recording.times().tolist() == [86280, 86340, 86400, 29 * 86400]
    assert "--dates" in reasons(recording)["the date"].reason


def test_three_decimals_are_not_thousands_where_their_column_shows_it(tmp_path):
    assert opened(tmp_path, "a;b\n1,234;1,5\n2;2,5\n").array()[0, 0] == 1.234
    assert opened(tmp_path, "a;b\n1,234;1,5\n987;2,5\n1,5;1\n").array()[0, 0] == 1.234
    mixed = opened(tmp_path, "a;b\n1,234;1,5\n987;2,5\n", decimal="point")
    assert mixed.array().tolist() == [[1234, 1.5], [987, 2.5]]


@pytest.mark.parametrize("frames", [5, 9000])
def test_decimal_commas_between_commas_and_spaces(tmp_path, frames):
    rows = [[str(value).replace(".", ",") for value in row] for row in signal(frames)]
    assert np.array_equal(opened(tmp_path, table(NAMES, rows, ", ")).array(), signal(frames))
    assert opened(tmp_path, "a,b,c,d\n1,2, 3,4\n5,6, 7,8\n").array().shape == (2, 4)


def test_ambiguities_are_settled_by_options(tmp_path):
    assert opened(tmp_path, "a;b\n1,234;1\n987;2\n", decimal="point").array()[0, 0] == 1234
    assert opened(tmp_path, "a;b\n1,234;1\n987;2\n", decimal="comma").array()[0, 0] == 1.234
    dated = "time,a\n01/02/1970 00:00,1\n"
    assert opened(tmp_path, dated, dates="dmy").times()[0] == 31 * 86400
    assert opened(tmp_path, dated, dates="mdy").times()[0] == 86400


@pytest.mark.parametrize("frames", [20, 6000])
def test_a_line_cut_short_is_reported_and_not_read(tmp_path, frames):
    values = signal(frames)
    recording = opened(tmp_path, table(NAMES, values) + "12.5,4")
    assert np.array_equal(recording.array(), values)
    assert "truncated" in reasons(recording)["the last line"].reason


def test_blocks_join_up_and_a_late_fault_names_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BATCH_BYTES", 100_000)
    values = signal(30_000)
    content = with_line(table(NAMES, values), 14_000, "# paused\n")
    recording = opened(tmp_path, content)
    assert np.array_equal(recording.array(), values)
    assert max(len(piece.values) for piece in recording) < 7000
    with pytest.raises(StreamsaxError, match="line 25,001 has '1x'"):
        opened(tmp_path, with_line(content, 25_000, "1,1x,1\n")).array()


def test_regular_blocks_go_through_duckdb(tmp_path, monkeypatch):
    results, real = [], duck._read
    monkeypatch.setattr(duck, "_read", lambda *given: results.append(real(*given)) or results[-1])
    rows = [
        [f"2024-03-01T10:{k // 60 % 60:02}:{k % 60:02}+02:00", *row] for k, row in enumerate(signal(3000))
    ]
    times = opened(tmp_path, commas(table(["time", *NAMES], rows))).times()
    assert results and None not in results
    assert np.array_equal(times, 1709280000 + np.arange(3000))


CELLS = st.sampled_from(
    [
        "1",
        "-2.5",
        " 3e2",
        "",
        "NA",
        "nan",
        "inf",
        "?",
        "-",
        "--",
        '"7"',
        "ERR",
        "1_0",
        "+4",
        ".5",
        " ",
        "0x1F",
    ]
)


@given(st.lists(st.lists(CELLS, min_size=1, max_size=4), max_size=4), st.sampled_from(["\n", "\r\n"]))
def test_duckdb_and_the_line_reader_agree(tmp_path_factory, odd_rows, end):
    content = table(NAMES, [*signal(40), *odd_rows, *signal(40)]).replace("\n", end)
    outcomes = []
    for smallest in (1, 10**9):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(duck, "SMALLEST_BLOCK", smallest)
            try:
                outcomes.append(str(opened(tmp_path_factory.getbasetemp(), content).array().tolist()))
            except StreamsaxError as error:
                outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]


@given(
    st.sampled_from(["", "T °C\n", "温度\n"]), st.lists(st.sampled_from(["1", ".5", "-7", "23"]), min_size=1)
)
def test_a_few_bytes_are_not_taken_for_another_encoding(tmp_path_factory, header, cells):
    recording = opened(tmp_path_factory.getbasetemp(), header + "\n".join(cells) + "\n")
    assert recording.channels == [header.strip() or "0"]
    assert recording.array()[:, 0].tolist() == list(map(float, cells))


def test_gzip(tmp_path):
    packed = gzip.compress(table(NAMES, signal()).encode())
    assert np.array_equal(opened(tmp_path, packed, "data.csv.gz").array(), signal())
    with pytest.raises(StreamsaxError, match="truncated"):
        opened(tmp_path, packed[:-200], "data.csv.gz")


def test_a_path_is_never_a_pattern(tmp_path):
    assert opened(tmp_path, table(NAMES, signal(6000)), "it's [a]*.csv").array().shape == (6000, 3)
    with pytest.raises(StreamsaxError, match="no such file"):
        read(tmp_path / "*.csv")
    with pytest.raises(StreamsaxError, match="folder"):
        read(tmp_path)


def test_arff(tmp_path):
    header = "% sampling rate: 64 Hz\n@relation r\n@attribute 'left eye' real\n@ATTRIBUTE b numeric\n"
    recording = opened(
        tmp_path, header + "@attribute mood {up,'so so'}\n@data\n1,2,up\n?,4,'so so'\n", "a.arff"
    )
    assert (recording.channels, recording.rate) == (["left eye", "b"], 64)
    assert [getattr(piece, "label", None) for piece in recording] == ["mood=up", None, "mood=so so", None]
    with pytest.raises(StreamsaxError, match="truncated"):
        opened(tmp_path, header, "a.arff")


@given(st.text('0123456789,;.\t \n\r"#-:eTa{}[]/=@', max_size=120) | st.binary(max_size=60))
def test_any_text_is_read_or_refused(tmp_path_factory, content):
    try:
        summaries = opened(tmp_path_factory.getbasetemp(), content).summarise()
    except StreamsaxError as error:
        assert "data.csv: " in str(error)
    else:
        assert summaries


def test_thousands_that_first_appear_far_down_are_not_taken_for_decimals(tmp_path):
    watts = table(["a", "b"], [[940, 5]] * 1000) + '"1,234",5\n'
    with pytest.raises(StreamsaxError, match=r"line 1,002 has '1,234'.*--decimal"):
        opened(tmp_path, watts).array()
    assert opened(tmp_path, watts, decimal="point").array()[-1].tolist() == [1234, 5]


@pytest.mark.parametrize(("early", "mark"), [("2.5", ","), ("2,5", "."), ("2", ",")])
def test_a_decimal_mark_that_changes_far_down_makes_no_thousands(tmp_path, early, mark):
    rows = [[early, 5]] * 1000 + [[f"1{mark}234", 5], [f"1{mark}25", 5]]
    assert opened(tmp_path, table(["a", "b"], rows, ";")).array()[-2:, 0].tolist() == [1.234, 1.25]


@pytest.mark.parametrize("rows", [20, 20_000])
def test_a_spreadsheets_summary_rows_are_no_frames(tmp_path, rows):
    summary = "Min,1\nMax,9\nAvg.,5\nStd Dev,2\nCount:,20\n"
    recording = opened(tmp_path, table(["time", "a"], [["3/25/2024 1:00 PM", 7]] * rows) + summary)
    assert recording.array().tolist() == [[7]] * rows
    assert reasons(recording)["rows of totals"].count == 5


def test_a_series_may_be_called_total(tmp_path):
    rows = [[name, time, 7] for time in range(20) for name in ("total", "max", "kitchen")]
    recording = opened(tmp_path, table(["meter", "time", "value"], rows) + "Total,,420\n")
    assert [stream.name for stream in recording.streams] == ["total", "max", "kitchen"]


@pytest.mark.parametrize("rows", [20, 20_000])
@pytest.mark.parametrize("last", ['"3.5","14', "3.5,1.5e-"])
def test_a_file_cut_within_its_last_cell_is_truncated(tmp_path, rows, last):
    recording = opened(tmp_path, table(["a", "b"], [['"1.5"', '"2.5"']] * rows) + last)
    assert recording.array().tolist() == [[1.5, 2.5]] * rows
    assert "truncated" in reasons(recording)["the last line"].reason


def test_an_open_quote_in_a_large_file_does_not_swallow_the_rows_after_it(tmp_path):
    rows = "1.5,2.5,\n" * 20_000
    with pytest.raises(StreamsaxError, match="line 20,002 opens a quote"):
        opened(tmp_path, f'a,b,note\n{rows}3.5,1,"oops\n{rows}').array()


@pytest.mark.parametrize("units", ["UTC,degC,percent", "yyyy-mm-dd,Celsius,g/m3", "-,K,ppm", "s,m/s2,1/min"])
def test_a_row_of_units_does_not_name_the_channels(tmp_path, units):
    rows = table([], [[time, 1.5, 2.5] for time in range(20)])
    assert opened(tmp_path, f"time,left,right\n{units}\n{rows}").channels == ["left", "right"]
