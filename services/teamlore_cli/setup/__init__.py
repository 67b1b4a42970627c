"""What `teamlore setup` writes into a repo, and how it takes that out again.

An agent's description puts its edits together from these modules.
"""
