"""Get conversations from this machine to the gateway.

An agent runs `hook`, which leaves a note (a small JSON file) in the `spool`. The `uploader`
turns the note into requests with `collect`, and sends them.

`ingest` uploads past conversations directly, without the spool.
"""
