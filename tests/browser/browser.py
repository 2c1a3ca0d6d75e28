"""A test case with a page in Chromium. `tests/web/pages` starts it, and describes the scene."""

import json
import os
import shutil
import unittest
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

SCENE = json.loads(os.environ["SCENE"])
WIDE = {"width": 1280, "height": 800}
NARROW = {"width": 360, "height": 740}
# Machines are busy.
PATIENCE_MS = 30_000


class BrowserTest(unittest.TestCase):
    """Fails on any console error, dialog, or request that leaves the scene's servers."""

    @classmethod
    def setUpClass(cls):
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        if chromium is None:
            raise RuntimeError("there is no chromium on the PATH: install Chromium")
        playwright = sync_playwright().start()
        cls.addClassCleanup(playwright.stop)
        cls.browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        cls.addClassCleanup(cls.browser.close)
        expect.set_options(timeout=PATIENCE_MS)
        # One page serves all tests: a new one costs a process.
        cls.page, cls.troubles = cls.browser.new_page(viewport=WIDE), []
        cls.page.set_default_timeout(PATIENCE_MS)
        for event in ("console", "pageerror", "dialog"):
            cls.page.on(event, lambda trouble: cls.troubles.append(str(trouble)))
        cls.page.on("request", lambda request: cls.check_origin(request.url))

    def setUp(self):
        self.troubles.clear()

    def tearDown(self):
        self.assertEqual(self.troubles, [])

    @classmethod
    def check_origin(cls, url):
        origins = tuple(f"{SCENE[name]}/" for name in ("url", "crowd") if name in SCENE)
        if not url.startswith(origins):
            cls.troubles.append(f"a request for {url}")

    def open(self, path, server="url"):
        self.assertEqual(self.page.goto(SCENE[server] + path).status, 200, path)

    def follow(self, action):
        """Does something that leads to another page, and waits for that."""
        with self.page.expect_navigation():
            action()

    def click(self, name):
        self.follow(self.page.locator("main").get_by_role("link", name=name).first.click)

    def tab_to(self, text):
        """Presses Tab until the focus is on `text`, and checks that each stop shows it."""
        for _ in range(60):
            self.page.keyboard.press("Tab")
            label, outline = self.page.evaluate(
                """() => { const it = document.activeElement;
                    return [it.ariaLabel ?? it.innerText, getComputedStyle(it).outlineStyle]; }"""
            )
            self.assertNotEqual(outline, "none", label)
            if label.strip() == text:
                return
        self.fail(f"the keyboard does not reach {text!r}")

    def press_enter(self):
        self.follow(lambda: self.page.keyboard.press("Enter"))

    def text(self, selector="main"):
        return self.page.locator(selector).first.inner_text().replace("\xa0", " ")

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def check_layout(self, name):
        """Wide in the light and narrow in the dark, nothing may need sideways scrolling."""
        self.assertEqual(len(self.texts("h1")), 1)
        for shape, size, scheme in [("narrow", NARROW, "dark"), ("wide", WIDE, "light")]:
            self.page.set_viewport_size(size)
            self.page.emulate_media(color_scheme=scheme)
            if folder := os.environ.get("RYARN_TEST_SCREENSHOTS"):
                self.page.screenshot(path=Path(folder) / f"{name}-{shape}.png", full_page=True)
            width, spilling, red = self.page.evaluate(
                r"""() => [
                    document.documentElement.scrollWidth,
                    [...document.querySelectorAll('.card')]
                        .filter(it => it.scrollWidth > it.clientWidth).map(it => it.innerText),
                    +getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]]"""
            )
            self.assertEqual((width, spilling), (size["width"], []), f"{name}, {shape}")
            self.assertEqual(red < 128, scheme == "dark")
