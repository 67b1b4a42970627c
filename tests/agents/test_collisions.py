"""What an agent hears of another branch's edit to its file."""

import re

from tests.agents import scenario
from tests.support.machine import commit, git

WARNING = "Other unmerged work has changed src/cart.py"
OTHER_BRANCH = "bigger-discount"


def test_edit_is_told_once_of_another_branch_and_not_after_its_merge(sandbox, shop, driver):
    cart = shop / "src" / "cart.py"
    commit(shop, {"src/cart.py": "DISCOUNT = 0.05\nTAX = 0.2\nFEE = 1\n"})
    sandbox.set_up(shop, driver)
    git(shop, "checkout", "-qb", OTHER_BRANCH)
    sandbox.converse(driver, shop, scenario.PROMPT, [*scenario.edit(driver, shop), "It is raised."])
    sandbox.uploaded()
    commit(shop, {})

    def edit_twice_on(branch, start):
        git(shop, "checkout", "-qb", branch, start)
        first = driver.edit(cart, "TAX = 0.2", "TAX = 0.3")
        second = driver.edit(cart, "FEE = 1", "FEE = 2")
        requests = sandbox.converse(driver, shop, "Carry on.", [*first, *second, "Done."]).requests
        sandbox.uploaded()
        assert "TAX = 0.3\nFEE = 2" in cart.read_text()
        commit(shop, {})
        return requests[len(first) - 1], requests[len(first)], requests[-1]

    before_edit, after_edit, at_end = edit_twice_on("taxes", "main")
    assert WARNING not in before_edit
    assert after_edit.count(WARNING) == at_end.count(WARNING) == 1
    line = rf"on branch {OTHER_BRANCH}, [\w ]+: {re.escape(scenario.PROMPT)} \[(\S+#\d+)\]"
    [reference] = re.findall(line, after_edit)
    assert "src/cart.py" in sandbox.run("show", reference, cwd=shop).stdout

    # The new branch starts before the merge, so it is not silent for having the work itself.
    before_merge = git(shop, "rev-parse", "main")
    git(shop, "checkout", "-q", "main")
    git(shop, "merge", "-q", "--squash", OTHER_BRANCH)
    git(shop, "commit", "-qm", "Raise the discount")
    git(shop, "branch", "-qD", "taxes")
    *_, at_end = edit_twice_on("fees", before_merge)
    assert WARNING not in at_end
