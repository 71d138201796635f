from qertify.base import progress


def test_only_a_long_outermost_run_shows_a_bar(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_is_watched", lambda: True)
    with progress.track(2, "quick") as advance:
        advance()
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with progress.track(2, "outer [bold]") as outer, progress.track(2, "inner") as inner:
        inner()
        outer()
    out, err = capsys.readouterr()
    assert "outer [bold]" in err and not out
    assert "quick" not in err and "inner" not in err
