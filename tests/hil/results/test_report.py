import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from typer.testing import CliRunner

import hil
from hil.exhibits import Plot, Span, Table, series
from hil.results.budgets import Judged
from hil.results.report import write_page
from hil.results.report.chart import Chart
from hil.tools import cli
from support import toy

BUDGETS = '[budgets]\n"nmsre.soon" = { max = 1 }\n"nmsre.median" = { max = 0.0001 }'
MARKUP = '"><script>alert(1)</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_a_report_leads_with_the_verdict_and_the_worst_budget(tmp_path):
    hil.run(toy.write(tmp_path, BUDGETS), duration="1 min", out=tmp_path / "run")
    page = Page(tmp_path / "run" / "report.html")
    order = [
        *("fail", "Budgets", "nmsre.median", "nmsre.soon", "Prediction against return: soon"),
        *("Learning curves of all questions", "The worst questions", "Tick times"),
    ]
    places = [page.texts.index(text) for text in order]
    assert places == sorted(places)
    assert not page.attributes & {"src", "href"}


def test_the_report_is_drawn_again_from_the_recording_alone(tmp_path):
    hil.run(toy.write(tmp_path, BUDGETS), duration="1 min", out=tmp_path / "run")
    shutil.copy(tmp_path / "run" / "run.mcap", tmp_path / "kept.mcap")
    assert CliRunner().invoke(cli.app, ["report", str(tmp_path / "kept.mcap")]).exit_code == 0
    assert (tmp_path / "kept.html").read_text() == (tmp_path / "run" / "report.html").read_text()


def test_a_failed_run_has_a_report_that_says_why(tmp_path):
    hil.run(toy.write(tmp_path), overrides={"world.fail_at_s": 0}, out=tmp_path / "run")
    assert "the toy is unplugged" in Page(tmp_path / "run" / "report.html").texts


def test_the_critterbot_s_path_lies_in_its_pen():
    result = hil.run("nexting", duration="30 s", overrides={"meters": [], "budgets": {}})
    (plot,) = (each for each in result.exhibits if each.title == "The robot's path")
    walls, path, _ = plot.series
    assert min(walls.x) < min(path.x) < max(path.x) - 0.3 < max(walls.x)


def test_all_text_stays_text(tmp_path):
    plot = Plot(
        **dict.fromkeys(["title", "x_label", "y_label", "caption"], MARKUP),
        series=[series(MARKUP, [0, 1], [0, 1])],
        spans=[Span(label=MARKUP, start=0, end=1)],
    )
    table = Table(title=MARKUP, header=[MARKUP], rows=[[MARKUP]], caption=MARKUP)
    write_page(tmp_path / "page.html", MARKUP, MARKUP, {MARKUP: MARKUP}, [plot, table], [MARKUP])
    page = Page(tmp_path / "page.html")
    assert "script" not in page.tags
    assert page.texts.count(MARKUP) == 16


@pytest.mark.parametrize("log_y", [False, True])
@pytest.mark.parametrize(
    "ys", [[], [np.nan], [0, 0], [5, 5], [-1, np.inf, 2], [1e-300, 1e300], [1e9, 1e9 + 1], [2, 3]]
)
def test_any_numbers_can_be_drawn(ys, log_y):
    lines = [series("", range(len(ys)), ys, style) for style in ("line", "fill", "points")]
    chart = Chart(Plot(title="", x_label="", y_label="", series=lines, log_y=log_y))
    assert 2 <= len(chart.y.ticks) == len({label for _, label in chart.y.ticks}) <= 12
    assert all(re.fullmatch(r"[-\d. MVHZh]*", line.path) for line in chart.lines)


def test_a_point_lies_on_the_ticks_of_its_values():
    lines = [series("", [0, 40, 100], [1, 100, 10_000], "points")]
    chart = Chart(Plot(title="", x_label="", y_label="", series=lines, log_y=True))
    x, y = ({label: at for at, label in axis.ticks} for axis in (chart.x, chart.y))
    assert f"M{x['40']:g} {y['100']:g}h0" in chart.lines[0].path


def test_an_axis_of_seeds_has_whole_numbers_and_one_of_names_has_those():
    plot = Plot(title="", x_label="", y_label="", series=[series("", [0, 1, 2], [1] * 3, "points")])
    assert [label for _, label in Chart(plot).x.ticks] == ["0", "1", "2"]
    plot.x_names = ["a", "b", "c"]
    assert [label for _, label in Chart(plot).x.ticks] == plot.x_names


@pytest.mark.parametrize(
    ("value", "limit", "shown"),
    [(0, 0, ""), (3, 0, ""), (1, 1, ""), (1, 4, "+75%"), (0.5, 0.5, "+0%")],
)
def test_a_count_that_is_all_or_nothing_shows_no_margin(value, limit, shown):
    judged = Judged(name="", value=value, limit=limit, bound="max", unit="", status="pass")
    assert judged.shown_margin == shown
