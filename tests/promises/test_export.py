"""An export that a release wrote imports whole, and the tokens in it still sign in."""

import json
from collections import defaultdict
from contextlib import closing

import pytest

from teamlore import Client, Forbidden, Unauthorized
from tests.promises import differences, files, sample
from tests.support.machine import Team

pytestmark = pytest.mark.slow


def rows_by_table(export):
    tables = defaultdict(list)
    for line in map(json.loads, export.splitlines()):
        if "table" in line:
            tables[line["table"]].append(line["row"])
    return tables


def test_export_imports_whole(release, database_url, redis, tmp_path):
    export = files.read_packed(release / "export.jsonl.gz")
    (tmp_path / "export.jsonl").write_bytes(export)

    # With no worker, the jobs in it stay as they are.
    with closing(Team(tmp_path / "team", database_url, redis.url)) as team:
        url = team.start_gateway().url
        assert team.json("import", tmp_path / "export.jsonl")["mode"] == "restored"

        again = team.run("export").stdout.encode()
        assert list(differences.in_tables(rows_by_table(export), rows_by_table(again))) == []

        tokens = files.read_json(release / "sqlite" / "tokens.json")
        reviewer = Client(url, tokens["reviewer"])
        for search in files.read_json(release / "sqlite" / "searches.json"):
            assert search["phrase"] in str(reviewer.call(search["operation"], search["arguments"]))
        assert reviewer.call("verify_chains", scopeKey=sample.REPO, strict=True)["ok"]
        with pytest.raises(Forbidden):
            Client(url, tokens["agent"]).call("list_memories", scopeKey=sample.CAPPED_REPO)
        with pytest.raises(Unauthorized):
            Client(url, tokens["revoked"]).call("list_memories", scopeKey=sample.REPO)
