import pytest

from hazardctl.sim import pacing


class Clock:
    now_s = 0.0

    def monotonic(self):
        return self.now_s

    def sleep(self, duration_s):
        self.now_s += duration_s


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(pacing, "time", Clock())
    return pacing.time


def wall_time_s(clock, pacer, steps, frame_age_s=0.1, work_s=0.0005):
    start_s = clock.now_s
    for _ in range(steps):
        clock.sleep(work_s)
        pacer.wait(frame_age_s)
    return clock.now_s - start_s


def test_work_and_short_hiccups_cost_no_time(clock):
    pacer = pacing.Pacer()
    clock.sleep(0.02)
    assert wall_time_s(clock, pacer, 500) == pytest.approx(0.98)


def test_a_long_pause_is_not_made_up_in_a_burst(clock):
    pacer = pacing.Pacer()
    clock.sleep(5)
    assert wall_time_s(clock, pacer, 500) > 0.94


def test_the_clock_slows_while_frames_lag_but_never_falls_silent(clock):
    pacer = pacing.Pacer()
    wall_time_s(clock, pacer, 200, frame_age_s=0.4)
    assert 0.02 < wall_time_s(clock, pacer, 1, frame_age_s=0.4) < 0.05
    wall_time_s(clock, pacer, 1000)
    assert wall_time_s(clock, pacer, 500) == pytest.approx(1)
