"""An export that a release wrote imports whole."""

import json
from collections import defaultdict

import pytest

from teamlore import Client
from tests.promises import differences, files, sample

pytestmark = pytest.mark.slow


def rows_by_table(export):
    tables = defaultdict(list)
    for line in map(json.loads, export.splitlines()):
        if "table" in line:
            tables[line["table"]].append(line["row"])
    return tables


def test_export_of_a_laptop_imports_whole_into_a_team(release, team, tmp_path):
    export = files.read_packed(release / "export.jsonl.gz")
    (tmp_path / "export.jsonl").write_bytes(export)

    # With no worker, the jobs in it stay as they are.
    url = team.start_gateway().url
    assert team.json("import", tmp_path / "export.jsonl")["mode"] == "restored"

    again = team.run("export").stdout.encode()
    assert list(differences.in_tables(rows_by_table(export), rows_by_table(again))) == []

    tokens = files.read_json(release / "sqlite" / "tokens.json")
    reviewer = Client(url, tokens["reviewer"])
    for search in files.read_json(release / "sqlite" / "searches.json"):
        assert search["phrase"] in str(reviewer.call(search["operation"], search["arguments"]))
    assert reviewer.call("verify_chains", scopeKey=sample.REPO, strict=True)["ok"]
