"""Describes Python's values as JSON, without changing any."""

import datetime
import json
import math

MAX_TABLE_CELLS = 1_000_000


def describe_json(value):
    """None for what JSON cannot hold, such as NaN, or the keys 1 and "1" side by side."""

    def without_clashes(pairs):
        if len(members := dict(pairs)) < len(pairs):
            raise ValueError("two keys have one name")
        return members

    try:
        return json.loads(json.dumps(value, allow_nan=False), object_pairs_hook=without_clashes)
    except (TypeError, ValueError):
        return None


def describe_table(frame):
    """pandas' own `to_json` rounds floats to 15 places, and times to milliseconds."""
    if frame.size > MAX_TABLE_CELLS:
        return None
    table = {}
    for name, column in frame.items():
        key, repeats = str(name), 0
        while key in table:
            repeats += 1
            key = f"{name}.{repeats}"
        table[key] = [describe_cell(value) for value in column.tolist()]
    return table


def describe_cell(value):
    if value is None or isinstance(value, (int, str)):
        return value
    if isinstance(value, float):
        # JSON has neither. To pandas, NaN is a missing value.
        return None if math.isnan(value) else json.dumps(value) if math.isinf(value) else float(value)
    if isinstance(value, dict):
        return {str(key): describe_cell(member) for key, member in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [describe_cell(member) for member in value]

    import numpy
    import pandas

    if value is pandas.NA or value is pandas.NaT:
        return None
    if isinstance(value, (datetime.date, numpy.datetime64)):
        return describe_time(value if isinstance(value, datetime.datetime) else pandas.Timestamp(value))
    if isinstance(value, (datetime.timedelta, numpy.timedelta64)):
        return pandas.Timedelta(value).isoformat()
    if isinstance(value, (numpy.ndarray, numpy.generic)) and not isinstance(plain := value.tolist(), numpy.generic):
        return describe_cell(plain)
    return str(value)


def describe_time(time):
    is_finer = time.microsecond % 1000 or getattr(time, "nanosecond", 0)
    if time.tzinfo:
        time = time.astimezone(datetime.timezone.utc)
    return time.isoformat(timespec="auto" if is_finer else "milliseconds").replace("+00:00", "Z")
