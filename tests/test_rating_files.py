import openpyxl
import pytest

import surgiskill
from making import dump, write
from surgiskill import InputError, InputWarning, export_table, import_path, read_ratings

COLUMNS = ["clip", "rater", "round", "repeat", "kind", "item", "score"]
TEXT = """clip,rater,round,repeat,kind,item,score
secret_0,=1+1,Pilot,0,rating,score,3.5
secret_0,Max,Pilot,0,rating,score,4
secret_0,Max,Pilot,1,rating,score,5
secret_1,Max,Pilot,0,practice,score,1
secret_0,Max,Main,0,rating,score,2
secret_0,<b>Zoë,,0,adjudication,score,3
secret_2,Max,Main,0,rating,grs,17
"""


def rows(table):
    return sorted(table[COLUMNS].values.tolist())


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, content in sheets.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("table", ["ratings", "ratings-wide"])
@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_ratings_go_out_and_come_back_the_same(cases, tmp_path, table, name):
    import_path(cases, source := write(tmp_path / "r.csv", TEXT))
    export_table(cases, tmp_path / name, table, names=True)
    assert rows(read_ratings(tmp_path / name)) == rows(read_ratings(source))
    held = dump(cases)
    assert import_path(cases, tmp_path / name).ratings == 0 and dump(cases) == held
    if name.endswith("xlsx"):
        cells = [cell for row in openpyxl.load_workbook(tmp_path / name).active for cell in row]
        assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    else:
        assert ",=" not in (tmp_path / name).read_text()


def test_consensus_is_the_adjudication_or_the_mean_of_first_ratings(cases, tmp_path, cli):
    import_path(cases, write(tmp_path / "r.csv", TEXT))
    (row,) = surgiskill.get_consensus(cases, "score").to_dict("records")
    assert (row["mean"], row["ratings"], row["consensus"]) == (3.75, 2, 3)
    for table, count in [("consensus", "2 rows"), ("answers", "0 rows"), ("comments", "0 rows")]:
        out = ("--out", tmp_path / "t.xlsx", "--table", table)
        assert count in cli("export", "--study", cases.folder, *out)[1]


def test_a_spreadsheet_with_a_title_notes_and_a_summary(tmp_path):
    sheet = [
        ["Ratings, spring"],
        [],
        [None, "Clip", "Ann", "Bo", "Max"],
        [None, 7, 3.5, "4,5", 4.5],
    ]
    sheet += [[], [None, 8.0, None, 2, 2], [None, "Mean", 3.5, 3.25, 3.5]]
    with pytest.warns(InputWarning) as notes:
        found = read_ratings(workbook(tmp_path / "r.xlsx", notes=[["Hello"]], data=sheet))
    assert found[["clip", "rater", "score", "line"]].values.tolist() == [
        ["7", "Ann", 3.5, 4],
        ["7", "Bo", 4.5, 4],
        ["8", "Bo", 2, 6],
    ]
    assert "line 7" in str(notes[0].message) and "columns Max" in str(notes[1].message)


def test_workbooks_that_cannot_be_used(tmp_path):
    sheet = [["clip", "Ann"], ["a", 1]]
    for path, message in [
        (workbook(tmp_path / "two.xlsx", a=sheet, b=sheet), "'a' and 'b' both"),
        (write(tmp_path / "text.xlsx", "clip,Ann\na,1"), "not an Excel workbook"),
        (write(tmp_path / "old.xls", "x"), "save it as .xlsx"),
    ]:
        with pytest.raises(InputError, match=message):
            read_ratings(path)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("secret_2,Ann,55", "line 4: score 55 is outside its scale of 1 to 5"),
        ("SECRET_0,ann,3", "line 4: a duplicate.* line 2"),
        ("secret_1.mp4,Ann,1", "line 4: a duplicate.* line 3"),
        ("other,Ann,3", "line 4: the study has no clip"),
    ],
)
def test_a_mistake_names_its_line_and_nothing_is_imported(cases, tmp_path, row, message):
    held, text = dump(cases), f"clip,rater,score\nsecret_0,Ann,3\nsecret_1,Ann,4\n{row}"
    with pytest.raises(InputError, match=message):
        import_path(cases, write(tmp_path / "r.csv", text))
    assert dump(cases) == held


def test_a_total_stays_the_sum_of_its_items(cases, tmp_path):
    def add(columns, scores, **options):
        text = f"clip,rater,{columns}\nsecret_0,Ann,{scores}"
        import_path(cases, write(tmp_path / "r.csv", text), **options)
        return surgiskill.get_ratings(cases, item="grs")["score"].tolist()

    assert add("respect_for_tissue,Suture/needle handling,time_and_motion", "1,2,3") == []
    rest = "flow_of_operation,overall_performance,quality_of_final_product"
    with pytest.raises(InputError, match="line 2: grs is 19, but its items add up to 18"):
        add(f"{rest},grs", "4,4,4,19")
    assert add(rest, "4,4,4") == [18]
    assert add("respect_for_tissue", "5", replace=True) == [22]


def test_simulated_ratings_stay_marked(demo, cases, tmp_path, cli):
    export_table(demo, tmp_path / "r.csv", "ratings-wide", names=True)
    assert "Simulated" in cli("agreement", tmp_path / "r.csv")[1]
    from_file, from_study = (
        cli("agreement", *source, "--json")[1]
        for source in ([tmp_path / "r.csv"], ["--study", demo.folder])
    )
    assert from_file == from_study
    with pytest.raises(InputError, match="simulated"):
        import_path(cases, tmp_path / "r.csv")


@pytest.mark.filterwarnings("ignore::surgiskill.InputWarning")
@pytest.mark.parametrize(
    ("header", "more"),
    [
        ("video,N. Patel,Bo,trial,Rater mean,procedure", "1,1.5,hernia"),
        ("clip,N. Patel,Bo,score", "1.5"),
        ("clip,Score N. Patel,Score Bo,Unnamed: 0", "7"),
    ],
)
def test_other_columns_are_not_raters(tmp_path, header, more):
    found = read_ratings(write(tmp_path / "r.csv", f"{header}\na,1,2,{more}"))
    assert found["score"].tolist() == [1, 2] and found["rater"].nunique() == 2


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("clip,Ann,Bo,weight", "{0},2,3,8{0}", "weight is on another scale"),
        ("clip,rater,score", "{0},Ann,{1}", "line 2: score 99 is far from"),
        ("clip,rater,goals_autonomy", "{0},Ann,7", "outside its scale of 1 to 5"),
        ("clip,rater,knots_a,knots_b,knots", "{0},Ann,1,2,4", "items add up to 3"),
    ],
)
def test_what_cannot_be_a_score_is_refused(tmp_path, header, row, message):
    rows = [row.format(i, i % 5 + 1 if i else 99) for i in range(9)]
    with pytest.raises(InputError, match=message):
        read_ratings(write(tmp_path / "r.csv", "\n".join([header, *rows])))


def test_a_guessed_scale_still_catches_a_typo(cases, tmp_path):
    with pytest.warns(InputWarning, match="from 2 to 10"):
        import_path(cases, write(tmp_path / "r.csv", "clip,A,B,C\nsecret_0,2,9,10"))
    with pytest.raises(InputError, match="77 is outside"):
        import_path(cases, write(tmp_path / "r.csv", "clip,A,B,C\nsecret_1,7,77,8"))
