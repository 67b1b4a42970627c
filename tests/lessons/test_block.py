import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamlore.common.lessons import BLOCK_END, BLOCK_START
from teamlore.errors import InvalidRequest
from teamlore_cli import lessons_block

START = BLOCK_START.encode()
END = BLOCK_END.encode()
NOTICE = b"`teamlore lessons --write` replaces this block, so edit around it and not in it."
BLOCK = START + b"\n\n## Team lessons\n\n" + NOTICE + b"\n\n- Use UTC.\n\n" + END
CRLF_BLOCK = BLOCK.replace(b"\n", b"\r\n")
EXAMPLE = b"```md\n" + START + b"\n" + END + b"\n```\n"
BOM = b"\xef\xbb\xbf"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "AGENTS.md"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", BLOCK + b"\n"),
        (BOM, BOM + BLOCK + b"\n"),
        (b"# Rules\n", b"# Rules\n\n" + BLOCK + b"\n"),
        (b"# Rules", b"# Rules\n\n" + BLOCK + b"\n"),
        (BOM + b"a\r\nb\n", BOM + b"a\r\nb\n\r\n" + CRLF_BLOCK + b"\r\n"),
        (b"caf\xe9\n", b"caf\xe9\n\n" + BLOCK + b"\n"),
        (EXAMPLE, EXAMPLE + b"\n" + BLOCK + b"\n"),
        (BOM + START + b"\nold\n" + END, BOM + BLOCK),
        (b"a \r\n" + START + b"\r\n" + END + b" \r\nz", b"a \r\n" + CRLF_BLOCK + b" \r\nz"),
        (b"\x0c\n<details>\n" + START + b"\n" + END, b"\x0c\n<details>\n" + BLOCK),
    ],
)
def test_only_the_block_changes_and_only_once(path, before, after):
    path.write_bytes(before)
    assert lessons_block.write(path, ["Use UTC."])
    assert path.read_bytes() == after
    assert not lessons_block.write(path, ["Use UTC."])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (START + b"\nmine\n", r"damaged or doubled \(line 1\)"),
        (b"mine\n" + END, r"damaged or doubled \(line 2\)"),
        (END + b"\nmine\n" + START, "damaged"),
        (BLOCK + b"\nmine\n" + BLOCK, "doubled"),
        (BLOCK.replace(b"-->", b"->"), "damaged"),
        (START + b" mine\n" + END, "damaged"),
        (b"```\nnever closed\n", "inside a code fence"),
        ("# Rules\n".encode("utf-16"), "UTF-16"),
        (b"caf\xe9\n", "not UTF-8"),
        (b"a" * 1_000_001, "1,000,000 bytes"),
    ],
    ids=range(10),
)
def test_file_that_cannot_be_edited_safely_is_left_alone(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(InvalidRequest, match=cause):
        lessons_block.write(path, ["Say “naïve”."])
    assert path.read_bytes() == content


def test_link_and_permissions_stay(path, tmp_path):
    target = tmp_path / "CLAUDE.md"
    target.write_text("# Rules\n")
    target.chmod(0o640)
    path.symlink_to(target.name)
    lessons_block.write(path, ["Use UTC."])
    assert path.is_symlink()
    assert target.read_bytes() == b"# Rules\n\n" + BLOCK + b"\n"
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert sorted(tmp_path.iterdir()) == [path, target]


def test_path_that_is_no_file_is_refused(tmp_path):
    with pytest.raises(InvalidRequest, match="not a regular file"):
        lessons_block.write(tmp_path, ["Use UTC."])
    with pytest.raises(InvalidRequest, match="No such file"):
        lessons_block.write(tmp_path / "missing" / "AGENTS.md", ["Use UTC."])


def test_no_lessons_make_no_file_but_empty_a_block(path):
    assert not lessons_block.write(path, [])
    assert not path.exists()
    path.write_bytes(BLOCK)
    assert lessons_block.write(path, [])
    assert path.read_bytes() == BLOCK.replace(b"- Use UTC.\n", b"")


_PIECES = st.sampled_from([BLOCK_START, BLOCK_END, "\n", "\r", "```", "<!--", "\x1b[0m", "é", " "])


@given(lessons=st.lists(st.lists(_PIECES).map("".join), min_size=1, max_size=3))
def test_no_lesson_can_leave_the_block(tmp_path, lessons):
    path = tmp_path / "AGENTS.md"
    original = b"before\n" + BLOCK + b"\nafter"
    path.write_bytes(original)
    lessons_block.write(path, lessons)
    assert path.read_bytes().count(b"<!--") == 2
    lessons_block.write(path, ["Use UTC."])
    assert path.read_bytes() == original
