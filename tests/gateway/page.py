"""The page as a user drives it. A field is found by its option's name."""

import base64

from selenium.webdriver import Keys

from tests.servers import wait_until

_DROP = """
    const [selector, files] = arguments, transfer = new DataTransfer();
    for (const [name, content] of files) {
        const bytes = Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0));
        transfer.items.add(new File([bytes], name));
    }
    document.querySelector(selector).dispatchEvent(
        new DragEvent("drop", { dataTransfer: transfer, bubbles: true, cancelable: true }));
"""


class Page:
    def __init__(self, browser, url):
        self.browser = browser
        self.script = browser.execute_script
        browser.get(url)
        self.text("#summary")
        # The question on leaving the page would race with the driver's next command.
        self.script("BeforeUnloadEvent.prototype.preventDefault = () => {}")

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        found = "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)"
        return self.script(found, selector)

    def text(self, selector):
        """Waits until there is such an element."""
        return wait_until(lambda: self.texts(selector))[0]

    def press(self, words, within="main"):
        """Clicks the first button or label that starts with these words."""
        find = """return [...document.querySelectorAll(`${arguments[1]} :is(button, label)`)]
            .find((e) => e.innerText.startsWith(arguments[0]))"""
        wait_until(lambda: self.script(find, words, within)).click()

    def control(self, name):
        return self[f"[id='control-{name}']"]

    def type(self, name, text):
        self.control(name).send_keys(text.replace("\n", Keys.ENTER).replace("\t", Keys.TAB))

    def choose(self, name, value):
        """In a drop-down list, or among tick boxes."""
        find = """return [...arguments[0].querySelectorAll("option, input")]
            .find((e) => e.value === arguments[1])"""
        self.script(find, self.control(name), value).click()

    def give(self, path, name="data"):
        self.type(name, str(path))
        self._wait_for_reading(path.name)

    def drop(self, selector, *paths):
        files = [[path.name, base64.b64encode(path.read_bytes()).decode()] for path in paths]
        self.script(_DROP, selector, files)
        self._wait_for_reading("")

    def _wait_for_reading(self, name):
        wait_until(lambda: name in (shown := str(self.texts(".file"))) and "Reading…" not in shown)

    def is_guarded(self):
        """Whether the browser would ask before leaving the page."""
        leave = "return dispatchEvent(new Event('beforeunload', { cancelable: true }))"
        return not self.script(leave)

    def settings(self):
        """What the page says that the next run will use, by option."""
        found = """return [...document.querySelectorAll("#summary li:not(.absent)")]
            .map((line) => [line.dataset.option, line.querySelector("span").innerText])"""
        return dict(self.script(found))

    def run(self):
        self["#run .primary"].click()
        self.wait()

    def wait(self):
        wait_until(lambda: not self.texts(".progress"), 600)

    def report(self):
        self.run()
        return self.shown_report()

    def shown_report(self):
        assert not (problem := self.texts("#problem")), problem
        read = "return document.getElementById('report')?.contentDocument.body?.innerText"
        return wait_until(lambda: self.script(read))

    def problem(self):
        """The error's field and words. It must be in view, with the focus beside it."""
        words = self.text("#problem")
        place, is_in_view, has_focus = self.script("""
            const problem = document.getElementById("problem"), field = problem.parentElement;
            const { top, bottom } = problem.getBoundingClientRect();
            const hasFocus = field.contains(document.activeElement);
            return [field.id, top >= 0 && bottom <= innerHeight, hasFocus];
        """)
        assert (is_in_view, has_focus) == (True, True)
        return place, words
