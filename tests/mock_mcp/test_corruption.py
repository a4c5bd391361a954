import pytest

from mock_mcp import corruption
from mock_mcp.backend import as_result, content_of


def spoiled(content, spoil):
    result = corruption.apply(as_result(content), lambda data: spoil(data, None, None, min))
    return result and content_of(result)


@pytest.mark.parametrize(
    ("spoil", "wanted"),
    [
        (corruption.change_value, {"ok": True, "balance": 55}),
        (corruption.drop_field, {"ok": True}),
        (corruption.empty, {"ok": True}),
    ],
)
def test_the_fields_beside_ok_are_spoiled_and_ok_stays(spoil, wanted):
    assert spoiled({"ok": True, "balance": 50}, spoil) == wanted
    assert spoiled({"ok": True}, spoil) is None
