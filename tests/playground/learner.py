"""What a learner does on the playground's page, and what they see there."""


class Learner:
    def __init__(self, chromium, page):
        self.wait, self.page = chromium.wait, page

    def choose(self, example):
        self.wait(self.page.select_option("#example", example))
        self.wait(self.page.wait_for_function("name => opened.example.name === name", arg=example))

    def write(self, python, javascript="", mode="browser", skips_waits=True):
        program = {"python": python, "javascript": javascript, "mode": mode}
        program["virtualTime"] = skips_waits
        self.wait(self.page.evaluate("program => setProgram(program, 'replace')", program))

    def press(self, button):
        self.wait(self.page.click(button))
        self.wait(self.page.wait_for_selector("#stop:disabled"))

    def run(self, *program, **options):
        """Returns the verdict."""
        if program:
            self.write(*program, **options)
        self.press("#run")
        return self.text("#agreement")

    def text(self, selector):
        return self.wait(self.page.inner_text(selector))

    def texts(self, selector):
        return self.wait(self.page.locator(selector).all_text_contents())

    def sees(self, selector):
        return self.wait(self.page.is_visible(selector))

    def output(self, side="python"):
        return self.texts(f"#comparison td:nth-child({2 if side == 'python' else 3})")

    def orders(self):
        cards = self.wait(self.page.locator("#order-list > li").all())
        return [self.wait(card.locator("ol li").all_text_contents()) for card in cards]

    def viewer_at_the_end(self):
        viewer = self.page.frame_locator("#viewer iframe")
        self.wait(self.page.locator("#viewer").scroll_into_view_if_needed())
        self.wait(viewer.locator("#scrubber").press("End"))
        return self.wait(viewer.locator("#console").inner_text())
