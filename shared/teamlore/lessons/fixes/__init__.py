"""Find what fixed a failed command, with no model. `lessons.failures` is the way in.

`finding` follows each error to the run that passed. `commands` compares command lines, and
`explanations` picks the assistant's own words. `wording` writes hints and lessons, and
`recurrence` makes a lesson of a fix that separate conversations needed.
"""
