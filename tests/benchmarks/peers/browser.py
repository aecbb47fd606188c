"""Prints the milliseconds that Chromium takes to open a report, to search it and to show one disease."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "studies"))
from test_report_browser import start_browser

# Each ends once the next frame is on the screen.
PAINTED = "const done = arguments[0]; requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"
STEPS = [
    "const start = 0;",
    "const start = performance.now(); element('search').value = 'disease_01'; element('search').oninput();",
    "const start = performance.now(); location.hash = 'outcome=death'; followAddress();",
]

with tempfile.TemporaryDirectory() as profile, start_browser(profile) as browser:
    browser.get(Path(sys.argv[1]).resolve().as_uri())
    print(*(browser.execute_async_script(step + PAINTED) for step in STEPS))
