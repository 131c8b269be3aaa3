"""A pygal chart as inline SVG. The page's style sheet colours it, in light and dark."""

import math
from collections.abc import Iterable
from typing import Any

import pygal
from markupsafe import Markup

from monitor.views.html.axes import Axis

_WIDTH = 500
_STYLE = pygal.style.Style(label_font_size=12)
_LABEL_WIDTH = 7
"""pygal's margin follows the longest label, so labels are padded to line charts up."""


class Canvas:
    """Each mark has a `kind`, which is its CSS class."""

    def __init__(self, x: Axis, y: Axis, height: int) -> None:
        self.x, self.y = x, y
        self._kinds: list[str] = []
        self._chart = pygal.XY(
            width=_WIDTH,
            height=height,
            margin=6,
            margin_left=1,
            margin_right=20,
            margin_top=10,
            spacing=8,
            style=_STYLE,
            css=[],
            js=[],
            disable_xml_declaration=True,
            show_legend=False,
            show_x_guides=True,
            truncate_label=-1,
            no_data_text="",
            xrange=(x.low, x.high),
            range=(y.low, y.high),
            zero=y.low,
            x_labels=[{"value": at, "label": text} for at, text in x.ticks.items()],
            y_labels=[
                {"value": at, "label": text.rjust(_LABEL_WIDTH)} for at, text in y.ticks.items()
            ],
        )

    def line(self, kind: str, points: Iterable[tuple[float, float]]) -> None:
        """An unknown value breaks the line, and one that stands alone is a dot."""
        placed = [(self.x.place(x), None if math.isnan(y) else self.y.place(y)) for x, y in points]
        self._add(kind, placed, show_dots=False, allow_interruptions=True)
        known = [False, *(y is not None for _, y in placed), False]
        alone = [
            point for i, point in enumerate(placed) if known[i : i + 3] == [False, True, False]
        ]
        self._add(kind, alone, stroke=False, dots_size=2.5)

    def level(self, kind: str, y: float) -> None:
        height = self.y.place(y)
        self._add(kind, [(self.x.low, height), (self.x.high, height)], show_dots=False)

    def diagonal(self, kind: str) -> None:
        self._add(kind, [(self.x.low, self.y.low), (self.x.high, self.y.high)], show_dots=False)

    def bars(self, kind: str, rows: Iterable[tuple[float, float, float]]) -> None:
        """From rows of left, right and height. Each is drawn wide enough to see."""
        least, floor = (self.x.high - self.x.low) / 150, self.y.low
        outline: list[tuple[float, float]] = []
        for start, end, height in rows:
            left = min(self.x.place(start), self.x.high - least)
            right, top = max(self.x.place(end), left + least), self.y.place(height)
            outline += [(left, floor), (left, top), (right, top), (right, floor)]
        self._add(kind, outline, show_dots=False, fill=True)

    def estimates(self, kind: str, rows: Iterable[tuple[float, float, float, float, str]]) -> None:
        """Dots with intervals, from rows of x, y, low, high and what to say on hovering."""
        intervals: list[tuple[float, float | None]] = []
        dots = []
        for value, estimate, low, high, text in rows:
            x = self.x.place(value)
            intervals += [(x, self.y.place(low)), (x, self.y.place(high)), (x, None)]
            dots.append({"value": (x, self.y.place(estimate)), "tooltip": text})
        self._add(f"{kind} interval", intervals, show_dots=False, allow_interruptions=True)
        self._add(kind, dots, stroke=False, dots_size=4.5)

    def svg(self, description: str) -> Markup:
        def restyle(root: Any) -> Any:
            for parent in list(root.iter("g")):
                classes = parent.get("class", "").split()
                if "series" in classes:
                    parent.set("class", self._kinds[int(classes[1].removeprefix("serie-"))])
                # These feed pygal's script, which the pages do without.
                for child in list(parent):
                    unused = child.tag == "desc" or "tooltip-overlay" in child.get("class", "")
                    if unused or (child.tag == "title" and "guides" in classes):
                        parent.remove(child)
            root[:] = root.findall("g")
            root.attrib.pop("id")
            root.attrib.update({"class": "chart", "role": "img", "aria-label": description})
            return root

        self._chart.add_xml_filter(restyle)
        return Markup(self._chart.render())

    def _add(self, kind: str, values: list[Any], **options: Any) -> None:
        if values:
            self._kinds.append(kind)
            self._chart.add(kind, values, **options)
