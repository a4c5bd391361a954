import unicodedata
from pathlib import Path

from desk import scenario
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sim
from sim.scenario.load import find_scenarios, parse_scenario
from sim.scenario.write import scenario_yaml
from sim.scenario.yaml_reader import read_yaml

TEXT = st.text(st.characters(codec="utf-8"), max_size=8).map(lambda text: unicodedata.normalize("NFC", text))
VALUES = (
    st.none()
    | st.booleans()
    | st.integers(-(10**12), 10**12)
    | st.floats(-1e9, 1e9).map(lambda x: round(x, 9))
)


def written(played, file):
    file.write_text(scenario_yaml(played, file.parent, "A heading\nof two lines"), encoding="utf-8")
    return parse_scenario(read_yaml(file))


def test_every_bundled_scenario_reads_back_the_same(tmp_path):
    for played in find_scenarios(["*"]):
        assert written(played, tmp_path / "s.yaml").model_dump() == played.model_dump()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(TEXT | VALUES, max_size=6))
@example(["000660", "005930", "no", "tRUE", "10:30", "~", "", "1e3", "a: b", "{{ x }}", " x", "a\nb", 1e-07])
def test_a_value_keeps_its_type(tmp_path_factory, values):
    played = scenario(given={"values": values})
    assert repr(written(played, tmp_path_factory.getbasetemp() / "value.yaml").given) == repr(played.given)


def test_a_world_file_is_found_from_where_the_scenario_is_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("world.py").write_text("from mock_mcp.securities import world\n")
    Path("found").mkdir()
    Path("found/s.yaml").write_text(scenario_yaml(scenario(world="world.py:world"), Path("found")))
    monkeypatch.chdir("found")
    assert sim.load_scenario("s.yaml").world == f"{tmp_path}/world.py:world"
