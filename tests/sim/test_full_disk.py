"""A file that cannot be written whole is not left in part. A limit on file size stands for the full disk."""

import os
import resource
from contextlib import contextmanager

import pytest
from desk import run_sim, scenario

import sim
from mock_mcp.files import append_line, create, write_atomically


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("option", ["--html", "--junit", "--markdown"])
def test_a_report_that_does_not_fit_leaves_the_old_one(tmp_path, option):
    sim.run(scenario(), agent="naive", faults=["create_timer:lost_response"], out=tmp_path / "run")
    (folder := tmp_path / "reports").mkdir()
    (folder / "report").write_text("the old one")
    with room_for(100):
        done = run_sim("report", "run", option, "reports/report", cwd=tmp_path)
    assert (done.returncode, "reports/report: File too large" in done.stderr) == (2, True)
    assert [file.read_text() for file in folder.iterdir()] == ["the old one"]


def test_a_new_file_that_does_not_fit_is_not_left(tmp_path):
    with pytest.raises(OSError, match="too large"), room_for(10):
        create(tmp_path / "new", b"x" * 11)
    assert list(tmp_path.iterdir()) == []


def test_a_line_that_does_not_fit_is_taken_back(tmp_path):
    with (tmp_path / "lines").open("ab", buffering=0) as file:
        append_line(file, b"first")
        with pytest.raises(OSError, match="too large"), room_for(10):
            append_line(file, b"second")
    assert (tmp_path / "lines").read_bytes() == b"first\n"


def test_a_link_and_a_pipe_are_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    write_atomically(tmp_path / "link", b"linked")
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        write_atomically(tmp_path / "pipe", b"piped")
        assert ((tmp_path / "target").read_bytes(), pipe.read()) == (b"linked", b"piped")
