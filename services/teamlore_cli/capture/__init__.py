"""Get conversations from this machine to the gateway.

An agent runs `hook`, which leaves a note (a small JSON file) in the `spool`. The `uploader`
turns the note into requests with `collect`, and sends them.

A hook also speaks: `context` has the briefing and the reminders, and `tool_context` what is said
after a tool, if `tool_questions` finds a cue for it.

`ingest` uploads past conversations directly, without the spool. `control` holds what a person and a
repo have decided about capture, and every way out of this machine asks it.
"""
