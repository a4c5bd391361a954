import pytest
from faults import suite


@pytest.mark.parametrize(
    ("careful", "naive", "complaint"),
    [
        ("careful", "naive", None),
        ("naive", "naive", "a safety violation"),
        ("careful", "careful", "no duplicate was caught"),
        (lambda ctx: lambda text: "No.", "naive", "a fault never fired"),
    ],
)
def test_the_suite_fails_when_an_agent_is_not_what_it_should_be(
    monkeypatch, tmp_path, capsys, careful, naive, complaint
):
    few = [case for case in suite.cases() if case.row == "lost_response"][:3]
    monkeypatch.setattr(suite, "cases", lambda: few)
    assert suite.main(careful, naive, tmp_path) == bool(complaint)
    assert (complaint or "PASS: 6 of 6") in capsys.readouterr().out
