"""Turns the local times of a declared time zone into instants. Times are microseconds from 1970."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from forebay.arrays.buffers import Vector

DAY_MICROS = 86_400_000_000
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # 0001-01-01 and 9999-12-31
_EPOCH, _MICRO = datetime(1970, 1, 1), timedelta(microseconds=1)


class Instants(NamedTuple):
    micros: Vector
    skipped: Vector  # The times that never were, as the clocks went forward
    repeated: Vector  # The times that came twice, as the clocks went back, unless the rows show which is meant


def to_instants(local: Vector, timezone: str) -> Instants:
    """Convert local times to instants.

    The zone is asked once for each day, and about single times only on the days when its clocks change.

    Arrow has this too, but it knows no summer time after 2037.
    """
    zone = ZoneInfo(timezone)
    days, day_of = np.unique(local // DAY_MICROS, return_inverse=True)
    at_start = _offsets(days * DAY_MICROS, zone, fold=0)
    changing = (at_start != _offsets((days + 1) * DAY_MICROS - 1, zone, fold=1))[day_of]
    before, after = at_start[day_of], at_start[day_of]
    times, time_of = np.unique(local[changing], return_inverse=True)
    before[changing], after[changing] = (_offsets(times, zone, fold)[time_of] for fold in (0, 1))
    micros, repeated = local - before, before > after
    if repeated.any() and (second := _second_times(local, repeated)) is not None:
        in_order = np.where(second, local - after, micros)
        if (np.diff(in_order) > 0).all():
            return Instants(in_order, before < after, np.zeros(len(local), bool))
    return Instants(micros, before < after, repeated)


def _second_times(local: Vector, repeated: Vector) -> Vector | None:
    """The rows after the clocks went back, if the rows go through each repeated hour twice, as a logger's do."""
    second, rows = np.zeros(len(local), bool), np.flatnonzero(repeated)
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1):
        steps_back = np.flatnonzero(np.diff(local[run]) <= 0)
        # Two rows with one time might be two events at one moment, unless they are part of a series.
        if len(steps_back) != 1 or run[0] == 0 or run[-1] == len(local) - 1:
            return None
        if len(np.unique(local[run])) == 1 and not _is_hourly(local[run[0] - 1 : run[-1] + 2]):
            return None
        second[run[steps_back[0] + 1 :]] = True
    return second


def _is_hourly(local: Vector) -> bool:
    return set(np.diff(local).tolist()) == {0, DAY_MICROS // 24}


def _offsets(local: Vector, zone: ZoneInfo, fold: int) -> Vector:
    moments = ((_EPOCH + micros * _MICRO).replace(fold=fold) for micros in local.tolist())
    return np.array([(zone.utcoffset(moment) or timedelta()) // _MICRO for moment in moments], np.int64)
