"""The report in a real browser, opened as a file."""

import os
import shutil

import pytest
from report_support import OUTCOMES, SCRIPT, awkward_report
from studies import read

webdriver = pytest.importorskip("selenium.webdriver", reason="install python3-selenium to test in a browser")
CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="install chromium and chromium-driver")
FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"


def start_browser(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for flag in [*FLAGS.split(), f"user-data-dir={profile}", "window-size=1400,1000"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=webdriver.chrome.service.Service(DRIVER), options=options)


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return awkward_report(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture
def page(browser, output):
    browser.get((output / "report.html").as_uri())
    yield browser
    # A script error, or anything that the page's policy had to block, would be logged.
    assert browser.get_log("browser") == [] and browser.execute_script("return window.ran") is None


def find(page, selector):
    return page.find_elements("css selector", selector)


def texts(page, selector):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)", selector
    )


def names(page):
    return texts(page, "#outcome-table td:first-child")


def wait_for_view(page, is_open):
    from selenium.webdriver.support.ui import WebDriverWait

    WebDriverWait(page, 20, 0.05).until(lambda _: find(page, "#view")[0].is_displayed() == is_open)


def test_every_figure_shows(page, output):
    widths = page.execute_script("return [...document.images].map(image => image.naturalWidth)")
    assert len(widths) == len(list(output.glob("figures/*.svg"))) and min(widths) > 900


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("RARE", ["rare"]),
        ("00", ["008"]),
        ("ran </script>", [SCRIPT]),
        ("心", ["心不全 50%+"]),
        (".*", []),
        (" ", OUTCOMES),
    ],
)
def test_search(page, query, found):
    find(page, "#search")[0].send_keys(query)
    assert sorted(names(page)) == sorted(found)
    assert texts(page, "#found") == [f"{len(found)} of {len(OUTCOMES)} outcomes"]


def test_sorting_is_by_number_with_missing_values_last(page, output):
    def sort_by(title):
        find(page, "#outcome-table th button")[texts(page, "#outcome-table th").index(title)].click()
        return names(page)

    c = dict(
        zip(
            read(output / "evaluation.h5", "cox/outcomes"),
            read(output / "evaluation.h5", "cox/c_index"),
            strict=True,
        )
    )
    rising = sorted(OUTCOMES[:-1], key=c.get)
    assert sort_by("C: cox") == [*reversed(rising), "rare"]
    assert sort_by("C: cox") == [*rising, "rare"]
    assert sort_by("Incident")[0] == SCRIPT
    assert sort_by("Incident")[0] == "rare" and "<5" in texts(page, "#outcome-table tbody tr:first-child td")


def test_each_outcome_opens_its_own_view(page):
    for place, name in enumerate(names(page)):
        find(page, "#outcome-table td a")[place].click()
        wait_for_view(page, True)
        assert texts(page, "#view-title") == [name]
        assert ("Survival by thirds of the score" in texts(page, "#view h3")) == (name != "rare")
        assert ("<b>bold</b>" in texts(page, "#view svg title")) == (name != "rare")
        page.back() if place % 2 else find(page, "#view-close")[0].click()
        wait_for_view(page, False)


def test_a_link_opens_an_outcome_whose_model_can_be_changed(page, output):
    page.get("about:blank")
    page.get((output / "report.html").as_uri() + "#outcome=%3D1%2B1")
    wait_for_view(page, True)
    assert texts(page, "#view-title") == ["=1+1"]
    before = texts(page, "#view td")
    find(page, "#view-model option")[1].click()
    assert len(before) > 20 and texts(page, "#view td") != before
