from pathlib import Path

import polars as pl
import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

import matchwell

EXAMPLE = Path(matchwell.__file__).parent / "example"
TABLES = EXAMPLE / "left.csv", EXAMPLE / "right.csv"
GOLD = pl.read_csv(EXAMPLE / "matches.csv")
SCRIPT = "<script>document.title='ran'</script><img src=x>"


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)"
    return browser.execute_script(script, selector)


def wait_for(browser, condition):
    WebDriverWait(browser, 60, 0.02).until(lambda _: condition())


def ids(browser):
    return tuple(texts(browser, "#question thead b"))


def wait_for_count(browser, answered):
    wait_for(browser, lambda: texts(browser, "#answered") == [str(answered)] and ids(browser))


def press(browser, key, answered):
    """Returns the pair that was on screen."""
    shown = ids(browser)
    ActionChains(browser).send_keys(key).perform()
    wait_for_count(browser, answered)
    return shown


def saved(path):
    return pl.read_csv(path, infer_schema=False).rows()


def test_label_by_keyboard_undo_kill_and_resume(browser, serve, tmp_path):
    labels = tmp_path / "labels.csv"
    server = serve(*TABLES, "--labels", labels)
    browser.get(server.address)
    wait_for_count(browser, 0)

    given = []
    for count in range(1, 14):  # Past a round, so that retraining runs behind the page.
        key, label = ("y", "1") if ids(browser) in GOLD.rows() else ("n", "0")
        given.append((*press(browser, key, count), label))
        assert saved(labels) == given
    mistaken = press(browser, "y", 14)
    press(browser, "z", 13)
    assert (ids(browser), saved(labels)) == (mistaken, given)
    given.append((*press(browser, "u", 14), "unsure"))
    assert browser.get_log("browser") == []

    server.process.kill()
    server.process.wait()
    press(browser, "y", 14)
    wait_for(browser, lambda: "server has stopped" in texts(browser, "#notice")[0])

    browser.get(serve(*TABLES, "--labels", labels).address)
    wait_for_count(browser, 14)
    shown = ids(browser)
    browser.find_element("css selector", "[data-action=no]").click()
    wait_for_count(browser, 15)
    assert saved(labels) == [*given, (*shown, "0")]
    assert len({row[:2] for row in saved(labels)}) == 15


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """The example with markup in every title, id and a column's name."""
    folder = tmp_path_factory.mktemp("hostile")
    for path, title in zip(TABLES, ("title", "product"), strict=True):
        table = pl.read_csv(path).with_columns(pl.col(title) + SCRIPT, pl.col("id") + "<i>")
        table.rename({title: f"title {SCRIPT}"}).write_csv(folder / path.name)
    (GOLD.head(30) + "<i>").write_csv(folder / "kept.csv")
    return folder


def assert_markup_is_text(browser, cells):
    assert any(SCRIPT in text for text in texts(browser, cells))
    assert texts(browser, "body script, body img, body i") == []
    assert browser.title != "ran"
    assert browser.get_log("browser") == []


def test_the_verifier_shows_causes_and_markup_as_text(browser, serve, hostile):
    tables, labels = (hostile / path.name for path in TABLES), hostile / "labels.csv"
    browser.get(serve(*tables, "--labels", labels, "--pairs", hostile / "kept.csv").address)
    wait_for_count(browser, 0)

    assert ids(browser) in (GOLD.slice(30) + "<i>").rows()
    assert len(texts(browser, ".cause")) == 1
    first = press(browser, "y", 1)
    assert texts(browser, "#causes .number") == ["1"]
    assert_markup_is_text(browser, "#question td")

    second = ids(browser)
    press(browser, "z", 0)
    assert (ids(browser), texts(browser, "#causes")) == (first, [])
    press(browser, "n", 1)
    assert (ids(browser), saved(labels)) == (second, [(*first, "0")])


def test_a_second_tab_cannot_answer_a_pair_that_it_did_not_show(browser, serve, tmp_path):
    labels = tmp_path / "labels.csv"
    address = serve(TABLES[0], "--labels", labels).address
    browser.get(address)
    wait_for_count(browser, 0)
    first_tab = browser.current_window_handle
    browser.switch_to.new_window("tab")
    browser.get(address)
    wait_for_count(browser, 0)
    answered = press(browser, "n", 1)
    browser.close()
    browser.switch_to.window(first_tab)

    assert press(browser, "y", 1) == answered

    assert "Nothing was recorded" in texts(browser, "#notice")[0]
    assert saved(labels) == [(*answered, "0")]
    assert ids(browser) != answered


def test_the_report_and_notebook_views_show_markup_as_text(browser, hostile):
    result = matchwell.link(*(hostile / path.name for path in TABLES))
    result.report(hostile / "report.html", gold=GOLD + "<i>")
    views = result._repr_html_(), result.explain("A101<i>", "B543<i>")._repr_html_()
    (hostile / "notebook.html").write_text("".join(views), encoding="utf-8")

    browser.get((hostile / "report.html").as_uri())
    assert_markup_is_text(browser, "#doubtful [open] td")
    assert len(texts(browser, "figure svg")) == 4
    browser.get((hostile / "notebook.html").as_uri())
    assert_markup_is_text(browser, ".pair td")
