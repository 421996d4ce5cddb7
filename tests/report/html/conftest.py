import shutil

import pytest

from tests.report.html.screens import Chromium, Firefox, start_firefox


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    pytest.importorskip("websockets.sync.client")
    program = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("firefox is not installed")
    with start_firefox(program, tmp_path_factory.mktemp("firefox")) as connection:
        yield connection


@pytest.fixture(params=["chromium", "firefox"])
def screen(request, run, project):
    """Opens a command's report at a width, in each browser. The page must log no error."""
    is_chromium = request.param == "chromium"
    tab = (Chromium if is_chromium else Firefox)(request.getfixturevalue("browser" if is_chromium else "firefox"))

    def open_report(*arguments, width, edit=str, fragment=""):
        done = run(*arguments, "--format", "html")
        assert done.err == ""
        (project / "report.html").write_text(edit(done.out), encoding="utf-8")
        tab.resize(width)
        tab.open((project / "report.html").as_uri() + fragment)
        return tab

    yield open_report
    tab.close()
    assert tab.errors == []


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
