import pytest

from teamlore_cli.notes import layout
from teamlore_cli.notes.folder import Folder
from tests.support.machine import new_checkout
from tests.support.notes import PITFALLS


@pytest.fixture
def folder(tmp_path):
    folder = Folder(new_checkout(tmp_path / "repo", f"git@github.com:acme/{tmp_path.name}.git"))
    layout.init(folder)
    (folder.path / "pitfalls.md").write_bytes(PITFALLS.encode())
    (folder.path / "archive/old.md").write_text("# Old\n")
    return folder
