import re

import numpy as np
import pytest

from streamsax.core.errors import SettingError
from streamsax.core.events import Gap, Marker, Symbols
from streamsax.core.settings import Settings
from streamsax.patterns import matching
from streamsax.patterns.matching import LOOK_BACK, Matcher, check_pattern

ONE = Settings.of({"rate": 128})


def symbols(seq, *texts):
    rows = np.array([[255 if c == "_" else ord(c) - 97 for c in text] for text in texts], np.uint8).T
    return Symbols(seq, seq * 8, 100 + seq / 16, rows, rows.astype(float))


def found(pattern, text, chunk):
    matcher = Matcher(pattern, ONE)
    events = [symbols(at, text[at : at + chunk]) for at in range(0, len(text), chunk)]
    return [match for event in events for match in matcher.push(event)]


def obvious(pattern, text, look_back):
    spans, floor = [], 0
    for end in range(1, len(text) + 1):
        starts = [s for s in range(max(floor, end - look_back), end) if re.fullmatch(pattern, text[s:end])]
        if starts:
            spans.append((starts[0], end))
            floor = end
    return spans


@pytest.mark.parametrize(
    "pattern",
    ["a", "a{3,}.*d", "ab|b+c", "a.*?dd", "[^a]{5}", "a.{9,14}dc", "abcd|bc", "(ab)+_", "d+$", "a.{20}"],
)
def test_matches_are_the_obvious_ones_in_any_chunking(pattern, monkeypatch):
    monkeypatch.setattr(matching, "LOOK_BACK", 12)
    text = "".join(np.random.default_rng(1).choice(list("aaabbcd_"), 1500))
    whole = found(pattern, text, len(text))
    assert [(match.seq, match.next) for match in whole] == obvious(pattern, text, 12)
    for chunk in (1, 7, 100):
        assert found(pattern, text, chunk) == whole


def test_a_match_comes_with_its_last_symbol_and_says_where_it_lies():
    matcher = Matcher("a{3,}.*h", ONE)
    assert matcher.push(symbols(0, "bbaaa")) + matcher.push(Marker(5, 40, None, "x")) == []
    assert matcher.push(symbols(5, "ac")) == []
    (match,) = matcher.push(symbols(7, "h"))
    assert match.type == "match"
    place = {"seq": 2, "next": 8, "start": 16, "end": 64, "time": 100.125}
    assert match.fields() == {"channel": "0", "letters": "aaaach", **place}


def test_the_look_back_is_bounded():
    assert len(found("a.*h", "a" + "b" * (LOOK_BACK - 2) + "h", 100)) == 1
    assert found("a.*h", "a" + "b" * (LOOK_BACK - 1) + "h", 100) == []


def test_no_match_spans_a_gap():
    matcher = Matcher("ab", ONE)
    events = [symbols(0, "a"), Gap(1, 1, "reconnect"), symbols(1, "ba"), symbols(9, "bab")]
    assert [match.seq for event in events for match in matcher.push(event)] == [10]


def test_channels_are_matched_apart_and_reported_in_order():
    settings, event = Settings.of({"channels": ["x", "y"]}), symbols(0, "ccab", "abab")
    matches = Matcher("ab", settings).push(event)
    assert [(match.channel, match.seq) for match in matches] == [("y", 0), ("x", 2), ("y", 2)]
    assert [match.seq for match in Matcher("ab", settings, "x").push(event)] == [2]


def test_a_pattern_that_stalls_backtracking_engines_is_harmless():
    assert found("(a+)+(a|aa)+b", "a" * 20_000, 50) == []


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("", "1 to 256"),
        ("a" * 257, "1 to 256"),
        ("(a", "not a valid"),
        ("a)(b", "not a valid"),
        ("(a{900}){900}", "not a valid"),
        ("a{900}", "too large"),
        ("z.{100}[a-d].*", "too large"),
        ("a*", "at least one"),
        ("^a", "cannot use"),
        (r"(a)\1", "cannot use"),
        ("é", "cannot use"),
        ("a b", "%2B"),
        ("a{,3}b", "write a count as"),
        ("a{3", "write a count as"),
        ("a{3-5}", "write a count as"),
    ],
)
def test_bad_patterns_are_refused_with_the_cause(pattern, cause):
    with pytest.raises(SettingError, match=cause):
        check_pattern(pattern)


def test_the_stream_must_have_the_channel_and_letters():
    with pytest.raises(SettingError, match="no channel 'O1'"):
        Matcher("a", ONE, "O1")
    with pytest.raises(SettingError, match="alphabet"):
        Matcher("a", Settings.of({"alphabet": 53}))
