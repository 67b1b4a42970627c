"""An import stops reading at the first sign that its input is too large, or is no export."""

import itertools

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from teamlore import InvalidRequest, LimitExceeded
from teamlore.common import limits
from teamlore.common.export_lines import checked_lines
from teamlore.local.connection import Connection
from teamlore.transfer.export import export

HEADER = b'{"teamloreExport":1,"schema":"0001"}\n'
MEGABYTE = 1024 * 1024


@given(cuts=st.lists(st.integers(0, 60)), ending=st.sampled_from([b"", b"\n"]))
def test_lines_are_the_same_however_the_upload_is_cut(cuts, ending):
    data = b"\xef\xbb\xbf\r\n" + HEADER + b'{"a":1}\r\n\n{"end":1}' + ending
    blocks = [data[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), None])]
    assert list(checked_lines(blocks)) == data.splitlines(keepends=True)


@pytest.mark.parametrize(
    "start, byte, message, megabytes_read",
    [
        (b"", b"a", "not a teamlore export", 1),
        (b"{}\n", b"a", "not a teamlore export", 0),
        (HEADER, b"a", "Line 2 of the export is over the limit of 32 MB", 33),
        (HEADER, b"\n", "over 1,000 blank lines", 1),
    ],
)
def test_endless_input_is_refused_early(start, byte, message, megabytes_read):
    numbers = itertools.count()
    blocks = itertools.chain([start], (byte * MEGABYTE for _ in numbers))
    with pytest.raises((InvalidRequest, LimitExceeded), match=message):
        list(checked_lines(blocks))
    assert next(numbers) == megabytes_read


def test_largest_rows_fit_a_line_twice_over(lore):
    # JSON takes six bytes for each of these characters.
    text = "a" + "\x01" * (limits.TEXT_BYTES - 1)
    metadata = {"note": "\x01" * (limits.TEXT_BYTES // 6 - 10)}
    lore.call("append_raw", sessionId="s", role="user", content=text, metadata=metadata)
    lore.call("remember", key="large", content=text)

    longest = max(map(len, checked_lines(export(lore.database))))

    assert 6 * limits.TEXT_BYTES < longest < limits.EXPORT_LINE_BYTES / 2


@pytest.mark.parametrize(
    "start, message",
    [
        (b"", "not a teamlore export"),
        (HEADER, "Line 2 of the export is over the limit of 32 MB"),
        (b'{"entries":["', "over the limit of 128 MB"),
    ],
)
def test_command_refuses_a_small_file_that_unpacks_to_a_huge_line(
    shared_laptop, tmp_path, start, message
):
    path = tmp_path / "export.zst"
    path.write_bytes(zstandard.compress(start) + zstandard.compress(b"a" * MEGABYTE) * 600)
    assert message in shared_laptop.run("import", path, exit_code=1).stderr


@pytest.mark.parametrize(
    "start, message",
    [
        (b"", "not a teamlore export"),
        (HEADER, "over the limit of 32 MB"),
        (HEADER + b"oops\n", "Line 2 is not a JSON object"),
    ],
)
def test_gateway_names_the_fault_to_a_caller_that_is_still_sending(shared_laptop, start, message):
    shared_laptop.client()
    address = shared_laptop.address()
    connection = Connection(address["url"], address["token"])
    with pytest.raises((InvalidRequest, LimitExceeded), match=message):
        connection.upload("/import", [start, *[b"a" * MEGABYTE] * 40])
    assert list(shared_laptop.home.glob("import-*")) == []
