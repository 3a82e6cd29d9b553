"""The viewer in real Firefox, through WebDriver."""

import shutil

import pytest
from engines import require
from teach import pages

pytestmark = pytest.mark.slow
ENTER = "\ue007"  # as WebDriver spells that key


class Firefox:
    def __init__(self, driver, folder):
        self.driver, self._folder = driver, folder

    def open(self, recording):
        path = self._folder / f"{recording.title}.html"
        recording.save_html(path)
        self.driver.get(path.as_uri())

    def evaluate(self, function, argument):
        # WebDriver's own scripts do not see the page's constants.
        script = """
            const code = `window.wanted = ${arguments[0]}`;
            document.body.append(Object.assign(document.createElement("script"), { text: code }));
            return window.wanted(arguments[1]);
        """
        return self.driver.execute_script(script, function, argument)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    browser = require(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    geckodriver = require(shutil.which("geckodriver"), "geckodriver")
    from selenium import webdriver

    class Service(webdriver.FirefoxService):
        def send_remote_shutdown_command(self):
            """geckodriver refuses it, and Selenium leaves that answer open. It is ended anyway."""

    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    options.add_argument("-headless")
    with webdriver.Firefox(options, Service(geckodriver)) as driver:
        driver.set_window_size(1280, 810)  # which leaves about 720 for the page
        yield Firefox(driver, tmp_path_factory.mktemp("firefox"))


def test_it_is_true_and_readable_and_leads_to_the_fault(firefox, tmp_path):
    recording, sightings = pages.record_probed(tmp_path, "node-immediates")
    firefox.open(recording)
    pages.check_against_the_run(firefox.evaluate, recording, sightings)

    firefox.open(pages.record(tmp_path, pages.CROWDED))
    assert pages.cut_off(firefox.evaluate, "html, #why, .column, #queues") == []

    shop = pages.record_shop(tmp_path)
    firefox.open(shop)
    firefox.find("#forward").send_keys(" ")
    assert firefox.find("#step").get_property("value") == "2"
    firefox.find("#query").send_keys("nothing handles", ENTER)
    assert firefox.find("#source .current").get_property("value") == 5
    assert str(shop.error) in firefox.find("#error").text
    assert pages.accessibility_faults(firefox.evaluate) == []
