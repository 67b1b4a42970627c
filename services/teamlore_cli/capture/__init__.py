"""Get conversations from this machine to the gateway.

An agent runs `hook`, which leaves a note in the `spool`. The `uploader` has `collect` turn the note
into requests, and sends them. `ingest` uploads past conversations without the spool.
"""
