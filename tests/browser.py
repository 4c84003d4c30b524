"""A headless Chromium, from PATH or $CHROMIUM, for tests and benchmarks."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_OFFLINE += ["--disable-sync", "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PATIENCE = 60_000

expect.set_options(timeout=PATIENCE)


def executable():
    names = filter(None, [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"])
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=executable(), args=_OFFLINE) as it:
        yield it


def new_page(browser, width=1280, height=800):
    """A page with an empty cache. It lists its console's errors and warnings in `complaints`, and `requested` URLs."""
    page = browser.new_page(viewport={"width": width, "height": height})
    page.set_default_timeout(PATIENCE)
    page.complaints, page.requested = [], []
    page.on("console", lambda entry: entry.type in ("error", "warning") and page.complaints.append(entry.text))
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    page.on("dialog", lambda dialog: (page.complaints.append(f"a script ran: {dialog.message}"), dialog.dismiss()))
    page.on("request", lambda request: page.requested.append(request.url))
    return page
