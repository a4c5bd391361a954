import pytest

from sim.text.reasoning import without_reasoning


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("<think>It costs $9.</think>\n\nIt has shipped.", "It has shipped."),
        ("<THINKING>a</THINKING>One. <think>b</think>Two.", "One. Two."),
        ("[THINK]a[/THINK]배송됐어요.", "배송됐어요."),
        ("The template opened the tag.\n</think>\nIt has shipped.", "It has shipped."),
        ("<think>The token limit came before", ""),
        ("It has shipped.\n<think>But is it", "It has shipped."),
        ("Some models write a <think> tag first.", "Some models write a <think> tag first."),
        (
            "It ends at `</think>`, and starts at `<think>`.",
            "It ends at `</think>`, and starts at `<think>`.",
        ),
        ("  I think so.\n", "  I think so.\n"),
    ],
)
def test_inline_reasoning_is_left_out(written, said):
    assert without_reasoning(written) == said
