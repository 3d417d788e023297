"""What a user does on a page."""

from contextlib import suppress

from playwright.sync_api import TimeoutError


def paste(page, note):
    page.get_by_role("textbox", name="Note", exact=True).fill(note)
    page.get_by_role("button", name="Audit this note").click()


def margins(page):
    return page.get_by_role("row", name="Margin for").get_by_role("cell")


def choose(page, label, option):
    """A list closes, or is missed, where the page is still unfolding above it, so it may take another click."""
    wanted = page.get_by_role("option", name=option)
    for _ in range(5):
        page.get_by_role("combobox", name=label).click()
        with suppress(TimeoutError):
            return wanted.click(timeout=5000)
    return wanted.click()


def unfold(page, label):
    """Open an expander, and wait until it stops moving, since a click inside it could miss before that."""
    expander = page.get_by_test_id("stExpander").filter(has_text=label).locator("details")
    expander.get_by_text(label).click()
    page.wait_for_function("box => box.open && !box.style.overflow", arg=expander.element_handle())


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    page.wait_for_function("name => document.title.startsWith(name)", arg=name)


def enter(page, label, text):
    box = page.get_by_label(label, exact=True)
    box.fill(text)
    box.press("Enter")
