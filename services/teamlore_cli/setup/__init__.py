"""What `teamlore setup` writes into a repo, and how it takes that out again.

Each `AgentSpec` builds its `edits` from the helpers in these modules.
"""
