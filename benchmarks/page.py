"""How long the page's bounds take to follow a slider, on the trial example. It also saves the README's screenshot.

usage: python benchmarks/page.py [SCREENSHOT.png]
"""

import re
import shutil
import statistics
import subprocess
import sys

from playwright.sync_api import expect, sync_playwright

DRAG = """value => new Promise(done => {
    const slider = document.querySelector("[type=range]"), started = performance.now();
    new MutationObserver(() => done(performance.now() - started)).observe(live, {childList: true});
    slider.value = value;
    slider.dispatchEvent(new Event("input", {bubbles: true}));
})"""


def main(screenshot=None):
    command = [sys.executable, "-m", "mismeasure", "app", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as driver:
        try:
            browser = driver.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
            )
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(re.search(r"http://\S+", server.stdout.readline())[0])
            page.get_by_label("An example").check()
            page.get_by_label("Example", exact=True).select_option("trial")
            expect(page.locator(".live")).to_be_visible(timeout=60_000)
            page.locator("#run").click()
            expect(page.get_by_role("link", name="Saved result")).to_be_visible(timeout=60_000)
            if screenshot:
                page.locator("#step3").evaluate(
                    "step => scrollTo(0, step.offsetTop + step.offsetParent.offsetTop - 34)"
                )
                page.screenshot(path=screenshot)
            times = [page.evaluate(DRAG, 0.02 * step) / 1000 for step in range(1, 21)]
            print(f"median {statistics.median(times):.2f} s, longest {max(times):.2f} s")
        finally:
            server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
