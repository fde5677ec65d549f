import csv
import gzip
import io
import json
import zipfile
from pathlib import Path

import datasets
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robench.config.source import Source
from robench.data import readers, table
from robench.data.rows import load_rows
from robench.errors import InputError

ROWS = [
    ("Café was “good”, really; yes", "positive"),
    ("n/a", "negative"),
    ("null", "positive"),
    ('He said "no"\nand left', "negative"),
    ("007", "positive"),
]
LABELS = ["negative", "positive"]
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])


def read(path, text="text", label="label", **options):
    rows = load_rows(Source(file=str(path), text=text, label=label, **options), ["negative", "positive"])
    return [(each.fields[0], each.label) for each in sorted(rows.examples, key=lambda each: each.row)]


def put(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def delimited(rows=ROWS, header=(("text", "label"),), **dialect):
    csv.writer(buffer := io.StringIO(), **dialect).writerows([*header, *rows])
    return buffer.getvalue()


SAVED_AS = {
    "plain.csv": delimited(),
    "semicolons.csv": delimited(delimiter=";"),
    "tabs.tsv": delimited(delimiter="\t"),
    "tabs.csv": delimited(delimiter="\t"),
    "all-quoted.tsv": delimited(delimiter="\t", quoting=csv.QUOTE_ALL),
    "bom.csv": delimited().encode("utf-8-sig"),
    "utf16.txt": delimited(delimiter="\t").encode("utf-16"),
    "windows.csv": delimited().encode("cp1252"),
    "crlf-inside.csv": delimited(lineterminator="\n").replace("\n", "\r\n"),
    "title.csv": "Reviews, March\n\n" + delimited(),
    "sep-line.csv": "sep=;\n" + delimited(delimiter=";"),
    "empty-rows.csv": delimited([ROWS[0], (), ("", ""), *ROWS[1:], ()]),
    "shouting.CSV": delimited([(text, f" {label.upper()} ") for text, label in ROWS], [(" Text ", "LABEL")]),
    "index.csv": FRAME.to_csv(),
    "zipped.csv.gz": gzip.compress(delimited().encode()),
    "lines.jsonl": FRAME.to_json(orient="records", lines=True),
    "lines.json": FRAME.to_json(orient="records", lines=True) + "\n\n",
    "records.json": FRAME.to_json(orient="records"),
    "columns.json": FRAME.to_json(),
    "split.json": FRAME.to_json(orient="split"),
    "by-id.json": FRAME.to_json(orient="index"),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    "wrapped.json": json.dumps({"version": 1, "data": FRAME.to_dict("records")}).encode("utf-16"),
    "table.parquet": FRAME.to_parquet(),
    "schema.json": FRAME.to_json(orient="table"),
    "single-quotes.csv": delimited(quotechar="'", delimiter=";"),
    "all-single-quotes.csv": delimited(quotechar="'", quoting=csv.QUOTE_ALL),
    "trailing-commas.csv": delimited([(*row, "") for row in ROWS]),
    "json.txt": FRAME.to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(name):
    assert read(put(name, SAVED_AS[name])) == ROWS


def test_a_workbook_with_a_title_and_a_sheet_of_notes():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Rows")
    for row in [("Reviews",), (), ("Text", "Label"), *ROWS]:
        sheet.append(row)
    book.save("book.xlsx")
    assert read("book.xlsx") == ROWS
    book.copy_worksheet(sheet)
    book.save("book.xlsx")
    with pytest.raises(InputError, match="--sheet"):
        read("book.xlsx")
    assert read("book.xlsx", sheet="Rows") == ROWS


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_header_loses_no_row(delimiter):
    assert read(put("bare.csv", delimited(header=(), delimiter=delimiter)), "0", "1") == ROWS


def test_a_tsv_without_quoting_keeps_rows_with_a_lone_quote():
    rows = [
        ('"An open quote', "positive"),
        ("plain", "negative"),
        ('it ends here"', "negative"),
        ('a 5" disk', "positive"),
    ]
    assert read(put("raw.tsv", "".join(f"{a}\t{b}\n" for a, b in [("text", "label"), *rows]))) == rows


def test_ambiguous_quoting_names_the_option_that_settles_it():
    put("which.tsv", 'text\tlabel\n"one\tpositive\ntwo"\tnegative\n')
    with pytest.raises(InputError, match="--quoting"):
        read("which.tsv")
    assert len(read("which.tsv", quoting="none")) == 2


@given(st.lists(st.text('ab ,;\t"\né', min_size=1).filter(str.strip), min_size=1, max_size=5), st.sampled_from(",;"))
def test_whatever_a_csv_writer_wrote_is_never_misread(texts, delimiter):
    rows = [(text, "positive") for text in texts]
    try:
        assert read(put("any.csv", delimited(rows, delimiter=delimiter))) == rows
    except InputError as error:  # each of its lines is also a whole row without quoting
        assert "--quoting csv" in str(error) and read("any.csv", quoting="csv") == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "sentence,label\nx,positive\n", "Columns found: 'sentence', 'label'"),
        ("a.csv", "txet,label\nx,positive\n", "Did you mean 'txet'"),
        ("a.csv", "text,label\nfine,positive\ngood, really,positive\n", "line 3 has 3 column"),
        ("a.csv", "text,label\nhalf a\nrow,positive\n", "line 2 has 1 column"),
        ("a.csv", "text,label,label\nx,positive,negative\n", "2 columns called 'label'"),
        ("a.csv", "text,label\nx,0\ny,1\n", "--label-map 0=NAME,1=NAME"),
        ("a.csv", "text,label\nx,neg\ny,pos\n", "--label-map neg=negative,pos=positive"),
        ("a.csv", "text,label\nx,-1\ny,\n", "none of its 2 rows has a label"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "\n", "it is empty"),
        ("a.csv", "text,label\n,positive\n ,negative\n", "holds no text in any row"),
        ("a.csv", "text,label\nx,positive\n".encode("utf-16-le"), "--encoding"),
        ("a.jsonl", '{"text": "x", "label": "positive"}\n{"text": \n', "line 3 is not valid JSON"),
        ("a.jsonl", '{"text": "x", "label": ["positive"]}\n' * 2, "Multi-label"),
        ("a.csv.gz", gzip.compress(delimited().encode())[:-9], "Cannot read"),
        ("a.xlsx", "not a workbook", "Cannot read"),
        ("a.parquet", "not parquet", "Cannot read"),
        ("a.xls", "old", "Save it as"),
        ("a.csv", "label,text,note\npositive,Slow start, but wonderful,\n", "line 2 has 4 column"),
        ("a.csv", "label,text\npositive,fine\npositive,Slow start,\n", "line 3 has 3 column"),
        ("a.csv", "label,text,note\npositive,half a\nnegative,row,x\n", "line 2 has 2 column"),
        ("a.csv", "bad,negative\ntext,label\nworse,negative\n", "line 1 looks like a row"),
        ("a.csv", "text,label\nこの映画は良かった,positive\n".encode("shift_jis"), "line 2 is not UTF-8.*--encoding"),
        ("a.csv", "text,label\nx,positive\ncafé,positive\n".encode("mac_roman"), "line 3 is not UTF-8.*--encoding"),
        ("a.csv", "text,label\nхорошо,positive\n".encode("cp1251"), "line 2 is not UTF-8.*--encoding"),
        ("a.csv", "text,label\nclichéd,negative\n".encode() + b"caf\xe9,positive\n", "line 3 is not UTF-8"),
        ("a.csv", "text,label\nx,-1\ny,1\n", "--label-map -1=NAME,1=NAME"),
        ("a.csv", "text,label\nx,-1\ny,positive\n", "--label-map -1=NAME"),
        ("a.csv", "text,label\nx,-\ny,+\n", r"--label-map \+=NAME,-=NAME"),
    ],
)
def test_bad_files_name_their_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        read(put(name, content))


@pytest.mark.parametrize("name", ["lines.txt", "lines.csv"])
@pytest.mark.parametrize(
    "lines",
    [
        ["The film was good, but the story was awful.", "A lovely meal."],
        ["Thanks @shop for a meal", "Thanks @cook for the soup"],
        ["Good, really", "Bad, really"],
        ["good; bad", "a | b", "plain"],
        ["mail me@shop.example"],
    ],
)
def test_one_text_a_line_is_read_whole(name, lines):
    assert read(put(name, "\n".join(lines)), "0", None) == [(line, "") for line in lines]


@pytest.mark.parametrize("columns", [["text"], ["text", "label"]])
def test_the_first_column_of_a_table_without_a_header(columns):
    FRAME[columns].to_csv("bare.csv", header=False, index=False)
    assert read("bare.csv", "0", None) == [(text, "") for text, _ in ROWS]


def test_a_comma_in_every_last_text_is_not_taken_for_another_column():
    with pytest.raises(InputError, match=r"line 1 has ',' inside a text"):
        read(put("bare.csv", "positive,Slow start, but fine\nnegative,Long, and dull\n"), "1", "0")


def test_single_quotes_without_a_header_and_apostrophes_that_are_none():
    rows = [("it was bad", "negative"), ('good; "and" it\'s fine', "positive")]
    put("single.csv", delimited([row[::-1] for row in rows], (), delimiter=";", quotechar="'"))
    assert read("single.csv", "1", "0") == rows
    rows = [("'Great'", "positive"), ("'tis bad", "negative"), ("the dogs'", "negative")]
    assert read(put("apostrophes.csv", delimited(rows))) == rows


@pytest.mark.parametrize(
    ("name", "save"),
    [
        *((f"a.csv.{packing}", FRAME.to_csv) for packing in ("zip", "bz2", "xz")),
        ("a.zip", FRAME.to_csv),
        ("a.json.zip", FRAME.to_json),
        ("a.feather", FRAME.to_feather),
        ("a.xlsx", FRAME.to_excel),
    ],
)
def test_what_pandas_saves(name, save):
    save(name)
    assert read(name) == ROWS


def test_a_zip_of_several_files_names_them():
    with zipfile.ZipFile("two.zip", "w") as archive:
        for name in ("train.csv", "test.csv", "__MACOSX/._test.csv"):
            archive.writestr(name, delimited())
    with pytest.raises(InputError, match=r"2 files \('train.csv', 'test.csv'\)"):
        read("two.zip")


def in_folder(folder, **options):
    rows = load_rows(Source(hub=str(Path(folder).absolute()), text="text", label="label", **options), LABELS)
    return sorted((each.fields[0], each.label) for each in rows.examples)


def test_what_datasets_saves():
    dataset = datasets.Dataset.from_pandas(FRAME).class_encode_column("label")
    dataset.save_to_disk("one", num_shards=2)
    datasets.DatasetDict(train=dataset.select([0]), test=dataset).save_to_disk("two")
    assert in_folder("one") == in_folder("two", split="test") == sorted(ROWS)
    with pytest.raises(InputError, match="Choose one with --split"):
        in_folder("two")


def test_a_folder_of_tables_is_read_as_its_files_are():
    Path("tables").mkdir()
    put("tables/test.csv", delimited())
    assert in_folder("tables") == sorted(ROWS)


def test_a_folder_for_each_class():
    for number, (text, label) in enumerate(ROWS):
        Path(f"reviews/test/{label}").mkdir(parents=True, exist_ok=True)
        put(f"reviews/test/{label}/{number}.txt", text)
    put("reviews/test/positive/.DS_Store", b"\0\1")
    assert in_folder("reviews/test") == in_folder("reviews", split="test") == sorted(ROWS)


def test_a_column_for_each_class():
    frame = pd.concat([FRAME.text, pd.get_dummies(FRAME.label, dtype=int)], axis=1)
    assert read(put("one-hot.csv", frame.to_csv()), label=LABELS) == ROWS
    with pytest.raises(InputError, match=r"row 1 .* one 1 a row"):
        read(put("multi.csv", frame.assign(negative=1).to_csv()), label=LABELS)


def test_a_workbooks_own_escapes_are_undone():
    pd.DataFrame([("one_x000D_\ntwo_x000D_three", "positive")], columns=FRAME.columns).to_excel("book.xlsx")
    assert read("book.xlsx") == [("one\ntwo\nthree", "positive")]


def test_signs_are_labels_and_empty_cells_are_none():
    put("signs.csv", "text,label\na,+\nb,-\nc,\n")
    assert read("signs.csv", label_map={"+": "positive", "-": "negative"}) == [("a", "positive"), ("b", "negative")]


def test_fevers_pointers_are_no_evidence():
    put("fever.csv", "text,label\n\"[[[1, 2, 'Some_Page', 0]]]\",positive\n")
    with pytest.raises(InputError, match=r"pointers.*FeverSymmetric"):
        read("fever.csv", tidy="fever")


def test_another_encoding_can_be_named():
    put("russian.csv", "text,label\nхорошо,positive\n".encode("cp1251"))
    assert read("russian.csv", encoding="cp1251") == [("хорошо", "positive")]


def test_half_an_emoji_in_json_is_replaced():
    assert read(put("cut.jsonl", '{"text": "ok \\ud83d", "label": "positive"}')) == [("ok \ufffd", "positive")]


def test_input_past_a_limit_is_refused(monkeypatch):
    with pytest.raises(InputError, match="1,000,000 characters"):
        read(put("long.csv", f"text,label\n{'a' * 1_000_001},positive\n"))
    with Path("huge.csv").open("wb") as sparse:
        sparse.truncate(table.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="2 GB"):
        read("huge.csv")
    monkeypatch.setattr(table, "MAX_ROWS", 4)
    for name in ("plain.csv", "lines.jsonl", "table.parquet"):
        with pytest.raises(InputError, match="more than 4 rows"):
            read(put(name, SAVED_AS[name]))
    monkeypatch.setattr(table, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="2 GB"):
        read(put("bomb.csv.gz", gzip.compress(b"a" * 5000)))


@pytest.mark.parametrize(
    ("name", "columns", "count"),
    [
        ("ag_news_headerless/test_first400.csv", ["2", "0"], 400),
        ("counterfactual_snli/original/train.tsv", ["sentence1", "gold_label"], 1666),
        ("counterfactual_snli/revised_premise/train.tsv", ["sentence1", "gold_label"], 3332),
        ("counterfactual_snli/revised_hypothesis/test.tsv", ["sentence2", "gold_label"], 800),
        ("dynasent/dynasent-v1.1-round01-yelp-dev.jsonl.gz", ["sentence", "gold_label"], 3600),
        ("dynasent/dynasent-v1.1-round02-dynabench-test.jsonl", ["sentence", "gold_label"], 720),
        ("fever/dev_single_evidence.jsonl.gz", ["claim", "gold_label"], 16664),
        ("fever/train_gold_evidence.csv.gz", ["claim", "label"], 39999),
        ("fever_symmetric/symmetric_v0.1/fever_symmetric_generated.jsonl", ["claim", "label"], 717),
        ("fever_symmetric/symmetric_v0.2/fever_symmetric_test.jsonl", ["claim", "label"], 712),
        ("financial_phrasebank/Sentences_50Agree.txt", ["0", "1"], 4846),
        ("fiqa_2018/task1_post_ABSA_train.json", ["sentence", "info.0.sentiment_score"], 675),
        ("fiqa_2018/task1_headline_ABSA_train.json", ["sentence", "info.0.sentiment_score"], 436),
        ("glue_diagnostics/diagnostic-full.tsv", ["premise", "hypothesis", "label"], 1104),
        ("glue_mrpc_tsv/dev.tsv", ["#1 String", "#2 String", "Quality"], 408),
        ("imdb_contrast/test_contrast.tsv", ["Text", "Sentiment"], 488),
        ("imdb_contrast/dev_original.tsv", ["Text", "Sentiment"], 100),
        ("imdb_counterfactual/test_paired.tsv", ["Text", "Sentiment"], 976),
        ("imdb_counterfactual/train_paired.tsv.gz", ["Text", "Sentiment"], 3414),
        ("mnli_hard/MNLIMatchedHardWithHardTest/s1.test", ["0"], 4573),
        ("mnli_hard/mnli_validation_matched_hardness.csv", ["pairID", "hardness"], 9815),
        ("snli_hard/snli_1.0_test_hard.jsonl.gz", ["sentence1", "gold_label"], 3261),
        ("stock_market_tweets/tweets_labelled_09042020_16072020.csv", ["text", "sentiment"], 5000),
    ],
)
def test_awkward_originals_read_to_their_published_row_counts(shared_data, name, columns, count):
    path = shared_data / "files" / name
    found = readers.read_file(path, columns, Source(file=str(path), text=columns[0]))
    assert [len(found.columns[column]) for column in columns] == [count] * len(columns)
