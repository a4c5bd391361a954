import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime, time
from pathlib import Path

import pytest
from golden_sets import as_csv, write_book
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.xml.constants import SHEET_MAIN_NS

from sim import BadInput
from sim.compare.rewards import reward_verdicts
from sim.golden.tables import Layout, Problems, limits, read_tables
from sim.golden.tables.write import write_workbook

LAYOUT = Layout("things", ("case_id", "text"), ("tokens", "flag", "must_include_all"))
TABLE = [["case_id", "text", "tokens"], ["A", '삼성, "전자";\n둘째\t줄', "4,200"], ["B", "똠방각하", "7"]]
READ = [("A", '삼성, "전자";\n둘째\t줄', 4200), ("B", "똠방각하", 7)]


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(source, names=()):
    if isinstance(source, bytes):
        Path("t.csv").write_bytes(source)
        source = "t.csv"
    problems = Problems()
    rows = [row for table in read_tables(source, [LAYOUT], problems, names)[0] for row in table.rows]
    values = [(row.text("case_id"), row.text("text"), row.whole("tokens")) for row in rows]
    problems.raise_any()
    return values


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp949", "utf-16"])
@pytest.mark.parametrize("separator", ",;\t")
def test_every_encoding_and_separator_reads_the_same(encoding, separator):
    assert read(as_csv(TABLE, delimiter=separator).encode(encoding)) == READ


def test_titles_empty_rows_and_loose_headers_change_nothing():
    table = [["골든 셋, 2차"], [], ["note", " Tokens", "TEXT ", "Case ID"], [""] * 4]
    table += [["x", *reversed(row)] for row in TABLE[1:]]
    assert read(as_csv(table).encode()) == read(write_book(table)) == READ


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.text("가나똠é삼전€ab1 ,;\t\n\"'=", min_size=1).map(lambda text: f"<{text}>"), st.sampled_from(",;\t")
)
def test_any_text_survives_utf_8(text, separator):
    assert read(as_csv([["case_id", "text"], ["A", text]], delimiter=separator).encode()) == [
        ("A", text, None)
    ]


def test_all_problems_are_listed_at_once_with_their_places():
    table = [["title"], TABLE[0], ["A", "x", "4.200"], ["B", "x", 1], ["C", "x", "many"]]
    with pytest.raises(BadInput) as error:
        read(write_book(table))
    assert [line.partition(":")[0] for line in str(error.value).splitlines()] == [
        "2 problems",
        'set.xlsx, sheet "Sheet", row 3, column tokens',
        'set.xlsx, sheet "Sheet", row 5, column tokens',
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"case_id,text,tokens\nA,x,4,200\n", "row 2: 4 cells under 3 headings"),
        (b'case_id,text\nA,"open\nB,x\n', "row 2: unexpected end"),
        (b"case_id,text,Text\nA,x,y\n", "two columns"),
        (b"case_id,text,must_inclde_all\nA,x,y\n", 'is "must_inclde_all" meant to be'),
        (b"a,b\n1,2\n", "no header"),
        (b"", "no header"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0\0\xff", "save it as CSV UTF-8"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
)
def test_what_cannot_be_read_safely_is_refused(content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


def one_cell(value, form):
    def change(sheet):
        sheet["B2"].number_format = form

    return read(write_book([["case_id", "text"], ["A", value]], change=change))[0][1]


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        (0.035, "0.00%", "3.5%"),
        (0.07, "0%", "7%"),
        (3.5, '0.0"%"', "3.5"),
        (1150000.0, "#,##0", "1150000"),
        (0.1 + 0.2, "General", "0.3"),
        (0.00001, "General", "0.00001"),
        (5930, "000000", "005930"),
        (True, "General", "TRUE"),
        (datetime(2026, 10, 14), "yyyy-mm-dd", "2026-10-14"),
        (time(10, 30), "h:mm", "10:30"),
    ],
)
def test_a_converted_cell_reads_as_it_was_typed(value, form, text):
    assert one_cell(value, form) == text


@pytest.mark.parametrize(
    ("value", "form", "message"),
    [
        ("=A1&A2", "General", "no saved value"),
        ("#N/A", "General", "the error #N/A"),
        (datetime(2026, 3, 4), "d-mmm", "made a date"),
        (1234567890123456789, "General", "made the number"),
    ],
)
def test_a_lost_value_gets_a_message(value, form, message):
    with pytest.raises(BadInput, match=f"row 2, column text: .*{message}"):
        one_cell(value, form)


def test_cells_merged_downwards_hold_for_each_row():
    table = [["case_id", "text"], ["A", "x"], ["B", None], ["C", None]]
    book = write_book(table, change=lambda sheet: sheet.merge_cells("B2:B3"))
    assert [text for _, text, _ in read(book)] == ["x", "x", ""]


def test_a_zip_bomb_is_refused_unopened():
    with zipfile.ZipFile("bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(11_000_000))
    with pytest.raises(BadInput, match="unpacks to 11,000,000 bytes"):
        read("bomb.xlsx")


def edited(old, new, table=(("case_id", "text"), ("A", "x")), part="xl/worksheets/sheet1.xml"):
    """A workbook with a change in its XML."""
    with zipfile.ZipFile(write_book(table)) as plain, zipfile.ZipFile("edited.xlsx", "w") as book:
        assert old in plain.read(part).decode()
        for name in plain.namelist():
            book.writestr(name, plain.read(name).decode().replace(old, new if name == part else old))
    return "edited.xlsx"


def with_rows(xml):
    return edited("</sheetData>", f"{xml}</sheetData>")


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<row r="3"><c r="XFE3"><v>1</v></c></row>', "16,384 columns"),
        ('<row r="3"><c r="BDWGN3"><v>1</v></c></row>', "damaged"),
        (f"<row>{'<c/>' * 16_385}</row>", "16,384 columns"),
        ('<row r="2000000000"><c><v>1</v></c></row>', "1,048,576 rows"),
        ("<a>" * 100 + "</a>" * 100, "64 levels"),
        ('<row r="2"><c><v>1</v></c></row>', "row 2 follows row 2"),
    ],
    ids=lambda text: text[:20],
)
def test_a_sheet_past_a_limit_or_out_of_order_is_refused(xml, message):
    with pytest.raises(BadInput, match=message):
        read(with_rows(xml))


def test_an_xml_entity_is_refused():
    with pytest.raises(BadInput, match="entity"):
        read(edited("<worksheet", '<!DOCTYPE w [<!ENTITY a "b">]><worksheet'))


@pytest.mark.parametrize(
    ("part", "content"),
    [
        ("xl/media/logo.svg", '<!DOCTYPE svg [<!ENTITY a "b">]><svg/>'),
        ("customXml/item1.xml", '<?xml version="1.0" encoding="euc-kr"?><a/>'),
    ],
)
def test_a_part_that_is_not_read_may_hold_anything(part, content):
    with zipfile.ZipFile(book := edited("<worksheet", "<worksheet"), "a") as archive:
        archive.writestr(part, content)
    assert read(book) == [("A", "x", None)]


def test_neither_a_claimed_size_nor_formatted_empty_cells_count():
    assert read(edited('ref="A1:B2"', 'ref="A1:BDWGN1"')) == [("A", "x", None)]
    far = "".join(f'<row r="{row}"><c r="XFD{row}" s="0"/></row>' for row in [*range(3, 2000), 1_048_576])
    assert read(with_rows(far)) == [("A", "x", None)]


def test_a_filter_on_the_sheet_changes_nothing():
    rule = '<customFilters><customFilter operator="notEqual" val=" "/></customFilters>'
    only = f'<autoFilter ref="A1:B2"><filterColumn colId="0">{rule}</filterColumn></autoFilter>'
    assert read(edited("</sheetData>", f"</sheetData>{only}")) == [("A", "x", None)]


def test_a_csv_file_is_no_wider_than_a_sheet():
    with pytest.raises(BadInput, match="16,384 columns"):
        read(b"case_id,text" + b",x" * 16_383)


@pytest.mark.parametrize(("limit", "things"), [("MAX_CELLS", "cells"), ("MAX_CHARACTERS", "characters")])
def test_the_sheets_of_a_workbook_share_its_limits(monkeypatch, limit, things):
    monkeypatch.setattr(limits, limit, 30)
    write_workbook(Path("two.xlsx"), dict.fromkeys("ab", (["case_id", "text"], [["A", "12345678"]])))
    assert len(read("two.xlsx", ["b"])) == 1
    with pytest.raises(BadInput, match=f"30 {things}"):
        read("two.xlsx")


def test_a_date_in_a_format_of_korean_excel_is_not_read_as_its_serial_number():
    def in_format(number):
        table = [["case_id", "text"], ["A", 46309]]
        return edited('<xf numFmtId="0"', f'<xf numFmtId="{number}"', table, "xl/styles.xml")

    assert read(in_format(31)) == [("A", "2026-10-14", None)]
    with pytest.raises(BadInput, match="made a date"):
        read(in_format(28))


def test_rich_text_and_saved_formula_values_are_read():
    rich = '<c t="inlineStr"><is><r><t>B</t></r><r><t>1</t></r><rPh sb="0" eb="1"><t>sound</t></rPh></is></c>'
    formulas = '<c t="str"><f>""</f><v/></c>', "<c><f>1+1</f><v>2</v></c>"
    rows = read(with_rows("".join(f"<row>{rich}{cell}</row>" for cell in formulas)))
    assert rows[1:] == [("B1", "", None), ("B1", "2", None)]


@pytest.mark.parametrize("text", ["=1+1", "a_x0041_b", "_x005F_x000D_", "<&>"])
def test_written_text_reads_back(text):
    write_workbook(Path("w.xlsx"), {"a": (["case_id", "text"], [["A", text]])})
    assert read("w.xlsx") == [("A", text, None)]


def test_shared_text_reads_as_excel_escaped_it():
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    with zipfile.ZipFile(with_rows('<row><c/><c t="s"><v>0</v></c></row>')) as plain:
        parts = {name: plain.read(name).decode() for name in plain.namelist()}
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
        "<Override", f'<Override PartName="/xl/shared.xml" ContentType="{kind}"/><Override', 1
    )
    parts["xl/shared.xml"] = f'<sst xmlns="{SHEET_MAIN_NS}"><si><t>a_x000D_\nb_x005F_x1920_</t></si></sst>'
    with zipfile.ZipFile("shared.xlsx", "w") as book:
        for name, content in parts.items():
            book.writestr(name, content)
    assert read("shared.xlsx")[1][1] == "a\nb_x1920_"


def test_sql_tables_are_found_by_their_columns_whatever_their_names():
    with closing(sqlite3.connect("t.db")) as db, db:
        db.execute('CREATE TABLE "a ""b""; c.d" (CASE_ID, text, tokens)')
        db.executemany('INSERT INTO "a ""b""; c.d" VALUES (?, ?, ?)', [(*READ[0][:2], 4200.0), READ[1]])
        db.execute("CREATE TABLE other (x)")
    assert read("sqlite:///t.db") == read("sqlite:///t.db", ['a "b"; c.d']) == READ
    with pytest.raises(BadInput, match="unknown table"):
        read("sqlite:///t.db", ["other; DROP TABLE other"])
    with pytest.raises(BadInput, match="no such file"):
        read("sqlite:///absent.db")
    assert not Path("absent.db").exists()


@pytest.mark.parametrize(
    "url",
    [
        "nodriver://me:hunter2@db.invalid/x?token=hunter2",
        "nodriver://me:a@hunter2@db.invalid/x",
        "://hunter2",
    ],
)
def test_no_message_holds_a_password(url):
    with pytest.raises(BadInput) as error:
        read(url)
    assert "hunter2" not in str(error.value)


def test_a_driver_that_repeats_the_password_is_censored(monkeypatch):
    def refuse(url, **_):
        raise RuntimeError(f"cannot open {url.render_as_string(hide_password=False)}")

    monkeypatch.setattr("sim.golden.tables.sql.create_engine", refuse)
    with pytest.raises(BadInput, match="cannot open") as error:
        read("nodriver://me:hunter%2F2@db.invalid/x?access_token=hunter3")
    assert "hunter" not in str(error.value)


def test_rewards_are_read_like_any_other_table():
    Path("r.csv").write_text("결과\nTask ID;Trial;Reward\na;0;1,0\n\na;1;0,5\nb;0;\n", "utf-16")
    assert reward_verdicts(Path("r.csv")) == {("a", "0"): "pass", ("a", "1"): "fail", ("b", "0"): "error"}
