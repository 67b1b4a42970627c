"""A repo's memory as Markdown files under git, in `.agent-memory/`.

An agent reads the notes (`fetching`) and proposes changes (`requests`) through the MCP `tools`.
`proposing` checks a proposal and applies it to a draft (`edits`). It then writes the draft to the
`folder`, or leaves it in `staging` for a person to review (`reviewing`). `mirror` sends the notes
to the gateway, and `pulling` brings the team's memories back.
"""
