"""The pages, in headless Chromium."""

import shutil

import pytest

from tests.report.scenes import SHOP, SHOP_INPUTS, ZONE, inputs, node, run, workload

pytestmark = pytest.mark.live
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
POLICY = SHOP / "shop.policy"
COMMANDS = [("explain", "-p", POLICY), ("place", "-p", POLICY), ("diff", POLICY, "binpack")]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs `chromium` on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def open_page(browser, tmp_path):
    """Any error in the page, or request for anything else, fails the test."""
    page, path, trouble = browser.new_page(), tmp_path / "report.html", []
    page.on("request", lambda each: each.url == path.as_uri() or trouble.append(each.url))
    page.on("console", lambda each: trouble.append(each.text))
    page.on("pageerror", lambda each: trouble.append(each.message))

    def show(*arguments):
        path.write_bytes(run(*arguments, "-o", "html").stdout_bytes)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert trouble == []


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_page_maps_the_zones_in_light_and_dark_and_on_a_phone(open_page, command):
    page = open_page(*command, *SHOP_INPUTS)
    zones = page.locator(".map").first.locator("h3").all_inner_texts()
    assert [each.split()[0] for each in zones] == ["eu-west-1a", "eu-west-1b", "eu-west-1c"]
    assert (
        page.locator(".card", has_text="shop/db-0").first.locator("b").inner_text() == "general-a1"
    )
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.documentElement).backgroundColor"))
    assert len(backgrounds) == 2
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_parts_of_a_score_bar_are_lettered_and_in_proportion(open_page):
    page = open_page("explain", "-p", POLICY, *SHOP_INPUTS, "--pod", "web-0")
    bar = page.locator(".stack").first
    taints, subnets = (
        bar.get_by_title(rule) for rule in ("TaintToleration: 300", "NetworkSpread: 100")
    )
    assert taints.inner_text() == "A 300"
    assert taints.bounding_box()["width"] == pytest.approx(
        3 * subnets.bounding_box()["width"], 0.01
    )


def test_the_filter_keeps_what_matches(open_page):
    page = open_page("explain", "-p", POLICY, *SHOP_INPUTS)
    page.get_by_role("searchbox").fill("SHOP/DB")
    assert page.locator("tbody tr:visible").count() == 1
    assert page.locator("main > section:not(.map):visible > h2").all_inner_texts() == [
        "✓ shop/db-0 goes to general-a1"
    ]
    assert page.locator(".node:not(.dimmed) > b").all_inner_texts() == ["general-a1"]
    page.get_by_role("searchbox").fill("")
    assert page.locator("tbody tr:visible").count() == 3


def test_one_of_5000_nodes_can_be_found(open_page, tmp_path):
    cluster = [node(f"n{at:04}", labels={ZONE: f"z{at % 3}"}) for at in range(5000)]
    page = open_page("place", *inputs(tmp_path, cluster, [workload("web", 20)]))
    assert (page.locator(".node").count(), page.locator(".node.new").count()) == (5000, 20)
    assert page.locator("*").count() < 5300
    page.locator("#filter").fill("n0000")
    assert page.locator("#matches").inner_text() == "1 node matches"
    assert page.locator("output").inner_text().startswith("n0000 · cpu 25%")
