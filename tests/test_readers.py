import csv
import gzip
import io
import json
from pathlib import Path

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
    ],
)
def test_bad_files_name_their_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        read(put(name, content))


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
    monkeypatch.setattr(readers, "MAX_FILE_BYTES", 1000)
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
