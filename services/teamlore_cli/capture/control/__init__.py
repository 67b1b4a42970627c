"""What a person and a repo have decided about capture. Hooks load these modules.

- `choices` keeps a person's pauses and defaults, and `repo_file` reads what a repo has committed.
- `state` combines them with `TEAMLORE_CAPTURE`, and `notices` puts the result in words.
- `marks` remembers the conversations that were private or off, and `hook_times` when hooks ran.
- `hook_consent` decides what one hook may send.

`transcripts/screening.py` applies all of it to a transcript's turns. None of these files holds
anything that was typed, and they apply to every gateway.
"""
