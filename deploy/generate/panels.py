"""The few kinds of panel that the dashboards are made of.

Nothing is green by default, no line crosses a gap, and a single figure is an instant query, so a
value that has gone is shown as gone.
"""

import json
from string import ascii_uppercase

from grafana_foundation_sdk.builders import (
    barchart,
    common,
    dashboard,
    prometheus,
    stat,
    statetimeline,
    table,
    timeseries,
    xychart,
)
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat
from grafana_foundation_sdk.models.xychart import SeriesMapping

SOURCE = styles.DataSourceRef(type_val="prometheus", uid="${datasource}")
# Worst last, so that `max` over replicas or series shows the worst.
STATUS_COLORS = {
    "ok": "green",
    "waiting": "#8e8e8e",
    "firing": "red",
    "labels_late": "yellow",
    "labels_missing": "orange",
    "stale": "purple",
}


def status_code(metric, matchers, labels):
    """One number per group of `labels`: the worst current status's place in `STATUS_COLORS`."""
    codes = (
        f'{code} * ({metric}{{{matchers}, status="{status}"}} == 1)'
        for code, status in enumerate(STATUS_COLORS)
    )
    return f"max by ({labels}) ({' or '.join(codes)})"


def _words(meanings):
    results = {
        str(code): models.ValueMappingResult(text=text, color=color, index=code)
        for code, (text, color) in enumerate(meanings.items())
    }
    return [models.ValueMap(options=results)]


def _thresholds(base, *steps):
    levels = [models.Threshold(value, color) for value, color in [(None, base), *steps]]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(levels)


def _panel(kind, title, reading, queries, *, width, height=8, unit="short", form="range"):
    """`queries` maps legends to PromQL. `form` is `range`, `instant` or `table`."""
    panel = kind.Panel().title(title).description(reading).datasource(SOURCE)
    panel.span(width).height(height).unit(unit).no_value("No data").thresholds(_thresholds("text"))
    for letter, (legend, expression) in zip(ascii_uppercase, queries.items(), strict=False):
        query = prometheus.Dataquery().ref_id(letter).datasource(SOURCE).expr(expression)
        query.range() if form == "range" else query.instant()
        query.format(PromQueryFormat.TABLE) if form == "table" else query.legend_format(legend)
        panel.with_target(query)
    return panel


def _legend(shown=True):
    legend = common.VizLegendOptions().display_mode(styles.LegendDisplayMode.LIST)
    return legend.placement(styles.LegendPlacement.BOTTOM).show_legend(shown)


def _color(mode):
    return dashboard.FieldColor().mode(models.FieldColorModeId(mode))


def figure(title, reading, expression, *, unit="short", width=4, alarming=False, meanings=None):
    """One number or word. An `alarming` one turns red from 1."""
    queries = {title: expression}
    panel = _panel(stat, title, reading, queries, width=width, height=4, unit=unit, form="instant")
    panel.graph_mode(styles.BigValueGraphMode.NONE)
    panel.reduce_options(common.ReduceDataOptions().calcs(["last"]))
    if alarming:
        panel.thresholds(_thresholds("text", (1, "red")))
    return panel.mappings(_words(meanings)) if meanings else panel


def lines(title, reading, queries, *, unit="short", width=12, marks=()):
    """`marks` are (level, color) pairs, drawn as dashed lines and always in view."""
    panel = _panel(timeseries, title, reading, queries, width=width, unit=unit)
    panel.span_nulls(False).legend(_legend()).color_scheme(_color("palette-classic"))
    if marks:
        dashed = styles.GraphThresholdsStyleMode.DASHED
        panel.thresholds(_thresholds("transparent", *marks))
        panel.thresholds_style(common.GraphThresholdsStyleConfig().mode(dashed))
        panel.axis_soft_min(min(0, marks[0][0])).axis_soft_max(marks[-1][0])
    return panel


def timeline(title, reading, queries, meanings, *, width=24, height=8):
    panel = _panel(statetimeline, title, reading, queries, width=width, height=height)
    # In the default mode, thresholds would take the place of the words and their colors.
    panel.color_scheme(_color("fixed").fixed_color("text"))
    return panel.mappings(_words(meanings)).span_nulls(False).legend(_legend(False))


def _joined(kind, title, reading, columns, **options):
    """One row per label set and one named column per query."""
    panel = _panel(kind, title, reading, columns, form="table", **options)
    names = {f"Value #{key}": name for key, name in zip(ascii_uppercase, columns, strict=False)}
    # This is the column's name when only one query returns anything.
    names["Value"] = next(iter(columns))
    # Time goes first, or rows that were queried a moment apart would not merge.
    _transform(panel, "filterFieldsByName", exclude={"names": ["Time"]})
    _transform(panel, "merge")
    return _transform(panel, "organize", renameByName=names)


def _transform(panel, name, **options):
    return panel.with_transformation(models.DataTransformerConfig(name, options=options))


def _override(panel, field, **properties):
    values = [
        models.DynamicConfigValue(key.replace("_", "."), value) for key, value in properties.items()
    ]
    panel.override_by_name(field, values)


def rows(title, reading, columns, *, sort, link=None, units=None, width=24, height=10):
    """A table, largest `sort` first. `link` is (column, URL)."""
    panel = _joined(table, title, reading, columns, width=width, height=height).no_value("–")
    panel.sort_by([common.TableSortByFieldState().display_name(sort).desc(True)])
    if "Status" in columns:
        colored = {"type": "color-text"}
        _override(panel, "Status", mappings=_words(STATUS_COLORS), custom_cellOptions=colored)
    if link:
        _override(panel, link[0], links=[{"title": "Open", "url": link[1]}])
    for column, unit in (units or {}).items():
        _override(panel, column, unit=unit)
    return panel


def bars(title, reading, columns, *, along, width=12):
    panel = _joined(barchart, title, reading, columns, width=width, height=10)
    _transform(panel, "sortBy", sort=[{"field": along}])
    return (
        panel.x_field(along)
        .legend(_legend(False))
        .color_scheme(_color("fixed").fixed_color("blue"))
    )


def against_diagonal(title, reading, x, y, *, width=12):
    """Points of `y` against `x`, each a (name, PromQL) pair, and the line y = x."""
    diagonal = "Diagonal"
    columns = dict([x, y, (diagonal, x[1])])
    panel = _joined(xychart, title, reading, columns, width=width, height=10, unit="percentunit")
    _transform(panel, "sortBy", sort=[{"field": x[0]}])

    def named(field):
        return xychart.MatcherConfig().id("byName").options(field)

    first = xychart.MatcherConfig().id("byIndex").options(0)
    series = [
        xychart.XYSeriesConfig()
        .frame(xychart.XychartXYSeriesConfigFrame().matcher(first))
        .x(xychart.XychartXYSeriesConfigX().matcher(named(x[0])))
        .y(xychart.XychartXYSeriesConfigY().matcher(named(field)))
        for field in (y[0], diagonal)
    ]
    _override(
        panel, y[0], custom_show="points+lines", color={"mode": "fixed", "fixedColor": "blue"}
    )
    _override(panel, diagonal, custom_show="lines", color={"mode": "fixed", "fixedColor": "gray"})
    # Without a version, Grafana takes the options for an older format and rewrites them.
    panel.build().plugin_version = "11.1.0"
    return panel.mapping(SeriesMapping.MANUAL).series(series).legend(_legend()).min(0)


def choice(name, selector, *, many=False, default=None):
    variable = dashboard.QueryVariable(name).label(name.capitalize()).datasource(SOURCE)
    variable.query(f"label_values({selector}, {name})").sort(models.VariableSort.NATURAL_ASC)
    variable.refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
    if many:
        variable.multi(True).include_all(True).all_value(".*")
        return variable.current(models.VariableOption(text="All", value="$__all"))
    return (
        variable.current(models.VariableOption(text=default, value=default))
        if default
        else variable
    )


def board(name, description, variables, alerts, panels):
    """A dashboard's JSON. `alerts` selects the series of `calibration_alert` that annotate it."""
    built = dashboard.Dashboard(f"calmon / {name.capitalize()}").uid(f"calmon-{name}")
    built.description(description).tags(["calmon"]).time("now-2d", "now").refresh("1m")
    built.tooltip(models.DashboardCursorSync.CROSSHAIR)
    others = dashboard.DashboardLink("calmon").type(models.DashboardLinkType.DASHBOARDS)
    built.link(others.tags(["calmon"]).keep_time(True))
    built.with_variable(
        dashboard.DatasourceVariable("datasource").label("Source").type("prometheus")
    )
    # Outside Kubernetes there is no namespace, and the empty choice matches the missing label.
    namespace = choice("namespace", 'calibration_build_info{job="$job"}')
    for variable in [choice("job", "calibration_build_info"), namespace, *variables]:
        built.with_variable(variable)
    firing = f"max by (task, model, segment, rule) (calibration_alert{{{alerts}}} == 1)"
    annotation = dashboard.AnnotationQuery().name("Alerts").datasource(SOURCE).enable(True)
    annotation.icon_color("red").expr(firing).title_format("{{rule}}").tag_keys(
        "task,model,segment"
    )
    built.annotation(annotation)
    for number, panel in enumerate(panels, 1):
        built.with_panel(panel.id(number))
    return json.dumps(built.build(), cls=JSONEncoder, sort_keys=True, indent=1) + "\n"
