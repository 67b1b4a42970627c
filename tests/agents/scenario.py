"""The conversation that every agent is given: an edit, a failing command and a plan."""

from tests.support.machine import commit, new_checkout

MEMORY = "Prices are whole cents, because floats broke the ledger."
PROMPT = "Raise the discount to ten percent."
FAILING_COMMAND = "make test"
NEXT_STEP = "Round totals to cents"
REPLY = "The discount is ten percent, but a test fails on rounding."
# A tool of the profile that `setup` installs, which finds the memory.
TOOL = "recall"

TURNS = [
    ("user", PROMPT),
    ("tool", "Edited src/cart.py"),
    ("tool", f"Ran `{FAILING_COMMAND}`: failed"),
    ("tool", f"Plan: {NEXT_STEP} (to do)"),
    ("assistant", REPLY),
]


def new_shop(folder):
    """Make the repo that the conversation is about."""
    new_checkout(folder, "git@example.com:acme/shop.git")
    commit(folder, {"src/cart.py": "DISCOUNT = 0.05\n", "Makefile": "test:\n\tfalse\n"})
    return folder


def edit(driver, shop):
    return driver.edit(shop / "src" / "cart.py", "DISCOUNT = 0.05", "DISCOUNT = 0.10")


def look_up(driver):
    return driver.mcp(TOOL, {"query": "prices"})


def steps(driver, shop):
    return [*edit(driver, shop), *driver.shell(FAILING_COMMAND), *driver.plan(NEXT_STEP), REPLY]
