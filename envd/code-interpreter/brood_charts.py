"""Describes a matplotlib figure as the `chart` of E2B's SDKs. matplotlib is imported only once there is a figure."""

import math
import re
from numbers import Integral

MAX_POINTS = 100_000


def describe_figure(figure):
    charts = [describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    if len(charts) > 1:
        return {"type": "superchart", "title": figure.get_suptitle() or None, "elements": charts}
    return charts[0] if charts else None


def describe_axes(axes):
    chart = {"title": axes.get_title() or None}
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        chart.update(describe_axis(name, axis))
    readers = {"pie": wedges, "box_and_whisker": boxes, "bar": bars, "line": lines, "scatter": dots}
    for kind, read in readers.items():
        if elements := read(axes):
            return {**chart, "type": kind, "elements": elements}
    return {**chart, "type": "unknown", "elements": []}


def describe_axis(name, axis):
    label = axis.get_label_text() or None
    unit = re.search(r"[(\[]([^()\[\]]+)[)\]]\s*$", label or "")
    return {
        f"{name}_label": label,
        f"{name}_unit": unit and unit[1],
        f"{name}_scale": scale_of(axis),
        f"{name}_ticks": values_on(axis, axis.get_ticklocs()),
        f"{name}_tick_labels": [text.get_text() for text in axis.get_ticklabels()],
    }


def scale_of(axis):
    converter = type(axis.get_converter()).__name__
    return "datetime" if "Date" in converter else "categorical" if "Category" in converter else axis.get_scale()


def exactly(number):
    return int(number) if isinstance(number, Integral) else float(number)


def values_on(axis, positions):
    if len(positions) > MAX_POINTS:
        raise ValueError("too many points to list")
    numbers = [exactly(position) if math.isfinite(position) else None for position in positions]
    if scale_of(axis) != "datetime":
        return numbers
    from matplotlib.dates import num2date

    return [None if number is None else num2date(number).isoformat() for number in numbers]


def tick_labels(axis):
    """The text at each tick, by its rounded position."""
    return {round(at, 6): text.get_text() for at, text in zip(axis.get_ticklocs(), axis.get_ticklabels())}


def name_of(artist, fallback):
    label = artist.get_label()
    return label if label and not label.startswith("_") else fallback


def series(axes, label, points):
    xs, ys = values_on(axes.xaxis, points[:, 0]), values_on(axes.yaxis, points[:, 1])
    return {"label": label, "points": list(zip(xs, ys))}


def lines(axes):
    drawn = [line for line in axes.lines if len(line.get_xydata())]
    return [series(axes, name_of(line, f"Line {index}"), line.get_xydata()) for index, line in enumerate(drawn)]


def dots(axes):
    from matplotlib.collections import PathCollection

    groups = [group for group in axes.collections if isinstance(group, PathCollection)]
    return [series(axes, name_of(group, f"Group {index}"), group.get_offsets()) for index, group in enumerate(groups)]


def wedges(axes):
    from matplotlib.patches import Wedge

    return [
        {"label": wedge.get_label(), "angle": round(float(wedge.theta2 - wedge.theta1), 4), "radius": float(wedge.r)}
        for wedge in axes.patches
        if isinstance(wedge, Wedge)
    ]


def bars(axes):
    from matplotlib.container import BarContainer

    elements = []
    for index, group in enumerate(group for group in axes.containers if isinstance(group, BarContainer)):
        across = 1 if group.orientation == "horizontal" else 0
        axis = (axes.xaxis, axes.yaxis)[across]
        labels, is_categorical = tick_labels(axis), scale_of(axis) == "categorical"
        for bar, value in zip(group, values_on((axes.yaxis, axes.xaxis)[across], group.datavalues)):
            centre = round(float(bar.get_center()[across]), 6)
            # Grouped bars stand beside their tick.
            tick = round(centre) if is_categorical or len(axes.containers) > 1 else centre
            label = labels.get(centre) or labels.get(tick) or f"{centre:.15g}"
            elements.append({"label": label, "group": name_of(group, f"Group {index}"), "value": value})
    return elements


def boxes(axes):
    """A box plot leaves no trace but its lines: for each box an outline, two whiskers, two caps, median and fliers."""
    from matplotlib.patches import PathPatch

    outlines = [patch for patch in axes.patches if isinstance(patch, PathPatch)]
    per_box = 6 if outlines else 7
    points = [line.get_xydata() for line in axes.lines]
    if len(points) % per_box:
        return []
    elements = []
    for end in range(per_box, len(points) + 1, per_box):
        low, high, low_cap, high_cap, median, fliers = points[end - 6 : end]
        if any(len(line) != 2 for line in (low, high, low_cap, high_cap, median)):
            return []
        across = 0 if low[0][0] == low[1][0] == high[1][0] else 1
        along = 1 - across
        if not (low[0][across] == high[1][across] and low_cap[0][along] == low[1][along]):
            return []
        elements.append({
            "label": tick_labels((axes.xaxis, axes.yaxis)[across]).get(round(low[0][across], 6), ""),
            "min": float(low[1][along]),
            "first_quartile": float(low[0][along]),
            "median": float(median[0][along]),
            "third_quartile": float(high[0][along]),
            "max": float(high[1][along]),
            "outliers": [float(point[along]) for point in fliers],
        })
    return elements
