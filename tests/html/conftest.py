import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def show(browser, run, project):
    """Opens a command's report. The page must ask for nothing but itself, and log no error."""
    pages, requests, errors = [], [], []

    def open_report(*arguments, **options):
        done = run(*arguments, "--format", "html", "--output", "report.html")
        assert done.err == ""
        pages.append(page := browser.new_page(**options))
        page.set_default_timeout(10_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto((project / "report.html").as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert set(requests) == {(project / "report.html").as_uri()}
    assert errors == []
