"""Headless Chromium, which may reach nothing but loopback."""

import os
import shutil
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from support.station import until

_FLAGS = (
    *("--headless", "--no-sandbox", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
)


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url, width=1440, height=900, touch=False, zone="UTC"):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.get("about:blank")
        self.complaints()
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": touch})
        self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": zone})
        self.driver.get(url)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def shows(self, selector, text=""):
        return until(lambda: next((found or True for found in self.texts(selector) if text in found), None))

    def click(self, selector, text=""):
        def clicked():
            try:
                for element in self.driver.find_elements(By.CSS_SELECTOR, selector):
                    if text in element.get_attribute("textContent") and element.is_enabled():
                        element.click()
                        return True
            except StaleElementReferenceException:
                pass
            return False

        until(clicked)

    def type(self, selector, text):
        self.element(selector).send_keys(text)

    def element(self, selector):
        self.shows(selector)
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def point_at(self, selector):
        """Move the pointer to the middle of an element, which may be redrawn meanwhile."""
        self.shows(selector)
        box = self.run("return document.querySelector(arguments[0]).getBoundingClientRect()", selector)
        self.point(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def point(self, x, y):
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", "x": x, "y": y})

    def press(self, key):
        ActionChains(self.driver).send_keys(key).perform()

    def double_click(self, selector):
        ActionChains(self.driver, duration=0).double_click(self.element(selector)).perform()

    def complaints(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]


@contextmanager
def chromium():
    binary, driver_path = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver_path):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in _FLAGS:
        options.add_argument(flag)
    # With the driver's path given, selenium downloads nothing and reports nothing.
    with (
        patch.dict(os.environ, no_proxy="*"),
        webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as driver,
    ):
        yield Page(driver)
