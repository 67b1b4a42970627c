"""The two promises: programs written against a release keep working, and what it stored opens.

Each folder in `releases/` holds what one release offered and wrote. `record.py` makes such a
folder, and nothing changes it afterwards.
"""

from pathlib import Path

PROJECT = Path(__file__).parents[2]
RELEASES_FOLDER = Path(__file__).with_name("releases")
RELEASES = sorted(folder for folder in RELEASES_FOLDER.iterdir() if folder.is_dir())
