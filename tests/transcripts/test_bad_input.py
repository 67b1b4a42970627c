import codecs
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamlore.common import limits
from tests.support.transcripts import SAMPLES, Claude, read, spoken

TURNS = [("user", "Café one."), ("assistant", "Two."), ("user", "Three.")]
ONE, TWO, THREE = Claude().user("Café one.").assistant("Two.").user("Three.").lines()
WHOLE = ONE + TWO + THREE
UNESCAPED = WHOLE.decode().replace("\\u00e9", "é")

FORMS = {
    "crlf": (WHOLE.replace(b"\n", b"\r\n"), {}),
    "cr": (WHOLE.replace(b"\n", b"\r"), {}),
    "bom": (codecs.BOM_UTF8 + WHOLE, {}),
    "utf-16": (UNESCAPED.encode("utf-16"), {}),
    "windows-1252": (UNESCAPED.encode("cp1252"), {}),
    "blank lines": (b"\n \n" + ONE + b"\r\n" + TWO + THREE + b"\n", {}),
    "raw nul": (ONE + b"\0" * 99 + TWO + THREE.replace(b"Three", b"Th\0ree"), {}),
    "escaped nul": (WHOLE.replace(b"Three", b"Th\\u0000ree"), {}),
    "two on a line": (ONE[:-1] + TWO + THREE, {}),
    "no final newline": (WHOLE[:-1], {}),
    "half a last line": (WHOLE + ONE[:40], {"unfinished_lines": 1}),
    "half a record before a whole one": (ONE + ONE[:-30] + TWO + THREE, {"damaged_lines": 1}),
    "not json": (b"oops\n" + ONE + b"[1]\n" + TWO + THREE, {"damaged_lines": 2}),
    "deep nesting": (ONE + b'{"a":' * 9_000 + b"\n" + TWO + THREE, {"damaged_lines": 1}),
    "unknown types": (b'{"type":"new"}\n' + WHOLE + b'{"type":[1]}\n', {"unknown_records": 2}),
}


@pytest.mark.parametrize("form", FORMS)
def test_no_good_turn_is_lost_and_skips_are_counted(tmp_path, form):
    data, skipped = FORMS[form]
    path = tmp_path / "t"
    path.write_bytes(data)
    turns, transcript = read(path)
    assert [(turn.role, turn.content) for turn in turns] == TURNS
    assert +transcript.skipped == skipped


def test_lone_surrogate_is_replaced(tmp_path):
    assert spoken(Claude().user("a\ud83db").write(tmp_path / "t")) == [("user", "a\ufffdb")]


def test_image_is_dropped_and_an_oversized_line_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TRANSCRIPT_LINE_BYTES", 13_000_000)
    log = Claude().user("Before.")
    for size in (12_000_000, 14_000_000):
        image = {"type": "image", "source": {"data": "A" * size}}
        log.user([image, {"type": "text", "text": f"Beside {size}."}])
    turns, transcript = read(log.user("After.").write(tmp_path / "t"))

    assert [turn.content for turn in turns] == ["Before.", "Beside 12000000.", "After."]
    assert +transcript.skipped == {"images": 1, "oversized_lines": 1}


@pytest.mark.parametrize("sample", ["claude-code.jsonl", "codex.jsonl"])
@given(cuts=st.lists(st.floats(0, 1), max_size=4))
def test_reading_a_growing_file_gives_the_same_turns(tmp_path, sample, cuts):
    data = (SAMPLES / sample).read_bytes()
    path = tmp_path / "growing"
    seen = []
    position = None
    for cut in [*sorted(cuts), 1]:
        path.write_bytes(data[: int(len(data) * cut)])
        turns, transcript = read(path, position)
        seen += turns
        position = transcript.position
    assert seen == read(SAMPLES / sample)[0]


def test_rewritten_file_is_read_again(tmp_path):
    path = Claude().user("One.").user("Two.").write(tmp_path / "t")
    position = read(path)[1].position
    Claude().user("Uno.").user("Two.").write(path)
    assert [turn.content for turn in read(path, position)[0]] == ["Uno.", "Two."]


def places(value):
    """Yield every container inside a JSON value, once with each of its keys or indexes."""
    keys = value.keys() if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("sample", ["claude-code.jsonl", "codex.jsonl"])
@pytest.mark.parametrize("odd", [None, 7, "", "\ud83d" * 300, [[]], {"type": {}}])
def test_a_field_of_the_wrong_shape_loses_no_other_record(tmp_path, sample, odd):
    records = [json.loads(line) for line in (SAMPLES / sample).read_bytes().splitlines()]
    intact = len(spoken(SAMPLES / sample))
    path = tmp_path / "t"
    for holder, key in list(places(records)):
        original = holder[key]
        holder[key] = odd
        path.write_text("\n".join(map(json.dumps, records)))
        turns, transcript = read(path)
        json.dumps(transcript.position.state, ensure_ascii=False).encode()
        assert len(turns) >= intact - 2, key
        holder[key] = original
