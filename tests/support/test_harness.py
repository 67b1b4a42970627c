import pytest

from teamlore_workers.runner import JobFailed
from tests.support.services import eventually


def test_job_that_fails_beside_a_call_fails_the_test(open_lore, provider):
    lore = open_lore(**provider.settings)
    provider.script = lambda body: {"text": "Not JSON."}
    job_id = lore.submit_distill("We chose UUIDv7 for ids.")

    with pytest.raises(JobFailed), lore.working():
        eventually(lambda: lore.job(job_id)["failures"])
