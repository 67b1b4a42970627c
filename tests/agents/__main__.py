"""Install the agents' programs, and run this folder's tests without a network.

The arguments are pytest's.
"""

import sys

from tests.agents import isolation, programs

programs.install()
pytest = [sys.executable, "-m", "pytest", "-o", "testpaths=tests/agents", *sys.argv[1:]]
sys.exit(isolation.run_isolated(pytest))
