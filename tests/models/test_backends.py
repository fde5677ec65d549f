import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import robench
from robench.models.backends import find_model
from robench.models.prompted import _label_in
from robench.models.runtime import Runtime

ROWS = tiny.reviews(12, seed=5)
TEXTS = [(text,) for text, _ in ROWS]
COLUMNS = ["--text", "text", "--label", "label"]
KEY = "key-of-the-test"


def opened(given, **options):
    source = find_model(given, None, options)
    return source.open(Runtime.choose("cpu"), source.class_names())


def by_words(text):
    return tiny.LABELS[any(word in text for word in tiny.ADJECTIVES["positive"])]


@pytest.fixture
def server(monkeypatch):
    """Classifies at /classify and chats elsewhere. `failures` maps the number of a request to its status."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock:
                status, made.count = made.failures.get(made.count, 200), made.count + 1
            made.keys.add(self.headers.get("Authorization"))
            texts = body.get("inputs") or [body["messages"][0]["content"]]
            made.answered += texts * (status == 200)
            scores = [
                [{"label": name, "score": 0.9 if name == by_words(text) else 0.1} for name in tiny.LABELS]
                for text in texts
            ]
            chat = {"choices": [{"message": {"content": f"{by_words(texts[0]).title()}."}}]}
            reply = json.dumps(scores if "inputs" in body else chat).encode() if status == 200 else KEY.encode()
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("ROBENCH_ENDPOINT_KEY", KEY)
    made, lock = ThreadingHTTPServer(("127.0.0.1", 0), Handler), threading.Lock()
    made.answered, made.keys, made.failures, made.count = [], set(), {}, 0
    made.url = f"http://127.0.0.1:{made.server_port}"
    threading.Thread(target=made.serve_forever, daemon=True).start()
    yield made
    made.shutdown()


def endpoint(server, *options, version="v1"):
    given = [f"--model-option={option}" for option in (f"version={version}", *options)]
    return ["--model", f"{server.url}/classify", "--labels", "negative,positive", *given]


def test_an_endpoint_is_asked_nothing_twice_whether_it_limits_fails_or_is_scanned_again(server, cli, reviews):
    scan = ["scan", *endpoint(server), reviews, "--attacked-rows", "6", "--json"]
    server.failures = {0: 429, 5: 401}
    failed = cli(*scan, status=2).stderr
    assert "401" in failed and KEY not in failed and "This takes about" in failed
    summary = json.loads(cli(*scan).stdout)["sets"]["reviews"]
    assert summary["accuracy"] == 1 > summary["robust_accuracy"] and server.keys == {f"Bearer {KEY}"}
    assert len(server.answered) == len(set(server.answered))
    count = server.count
    cli(*scan)
    cli("evaluate", *endpoint(server), "--data", reviews, *COLUMNS)
    assert server.count == count
    assert not any(KEY.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())
    cli("evaluate", *endpoint(server, version="v2"), "--data", reviews, *COLUMNS)
    assert server.count > count and "cannot tell" in cli("compare", "v1", "v2").stdout


def test_requests_are_estimated_first_and_capped(server, cli, reviews):
    assert "Nothing was sent" in cli("scan", *endpoint(server, "max_requests=20"), reviews, status=2).stderr
    assert "version" in cli("scan", *endpoint(server)[:4], reviews, status=2).stderr
    assert not server.count
    with pytest.raises(robench.InputError, match="cap of 3"):
        opened(server.url, labels=tiny.LABELS, version="1", batch=2, max_requests=3).logits(TEXTS)
    assert server.count == 3


def test_a_prompted_model_at_a_url(server, cli, reviews):
    options = [f"url={server.url}/v1", "version=1", "template=In a word, {how} is it? {text}"]
    given = ["--model", "prompt:chatty", "--labels", "negative,positive", *(f"--model-option={one}" for one in options)]
    summary = json.loads(cli("evaluate", *given, "--data", reviews, *COLUMNS, "--json").stdout)
    assert summary["sets"]["reviews"]["accuracy"] == 1 and server.count == 40 and server.keys == {None}
    assert all(text.startswith("In a word, {how} is it? ") for text in server.answered)


@pytest.mark.parametrize(
    ("reply", "label"),
    [("Non-toxic.", "no"), ("**toxic**", "yes"), ("It is toxic", "yes"), ("Toxic, not non-toxic", "yes"),
     ("It is not toxic", "?"), ("toxic or non-toxic", "?"), ("", "?")],
)  # fmt: skip
def test_a_reply_is_read_only_where_it_is_plain(reply, label):
    assert _label_in(reply, ["no", "yes"], ["non-toxic", "toxic"], "?") == label


def test_a_local_prompted_model_gives_the_likelihood_of_each_word(language_model):
    network, tokenizer = (kind.from_pretrained(language_model) for kind in (hf.AutoModelForCausalLM, hf.AutoTokenizer))
    words = ["bad", "splendid"]

    def likelihood(text, word):
        opening, ending = (tokenizer(part).input_ids for part in (f"{text} It was", f" {word}"))
        labels = torch.tensor([[-100] * len(opening) + ending])
        return -network(torch.tensor([opening + ending]), labels=labels).loss.item() * len(ending)

    found = opened(f"prompt:{language_model}", labels=tiny.LABELS, words=words, template="{text} It was").logits(TEXTS)
    np.testing.assert_allclose(found, [[likelihood(text, word) for word in words] for (text,) in TEXTS], atol=1e-3)


def test_a_prompted_encoder_decoder_gives_them_too(tmp_path):
    network, tokenizer = tiny.build("bart", hf.AutoModelForSeq2SeqLM)
    folder, words = tiny.save(tmp_path / "model", network, tokenizer), ["bad", "splendid"]
    endings = [torch.tensor([tokenizer(word, add_special_tokens=False).input_ids]) for word in words]
    inputs = tokenizer(*TEXTS[0], return_tensors="pt")
    expected = [-network(**inputs, labels=ending).loss.item() * ending.shape[1] for ending in endings]
    found = opened(f"prompt:{folder}", labels=tiny.LABELS, words=words, template="{text}").logits(TEXTS[:1])
    np.testing.assert_allclose(found, [expected], atol=1e-3)


def test_zero_shot_equals_the_pipeline(inference_models, reviews):
    pipeline = hf.pipeline("zero-shot-classification", inference_models[0])
    answers = pipeline([text for (text,) in TEXTS], candidate_labels=tiny.LABELS)
    expected = [[dict(zip(one["labels"], one["scores"], strict=True))[name] for name in tiny.LABELS] for one in answers]
    found = opened(f"zero-shot:{inference_models[0]}", labels="negative, positive").logits(TEXTS)
    np.testing.assert_allclose(softmax(found, axis=1), expected, atol=1e-4)
    evaluation = robench.evaluate(
        pipeline, reviews, text="text", label="label", labels=tiny.LABELS, settings={"check_labels": False}
    )
    assert evaluation.record.base_model.name.startswith("zero-shot:") and "/" not in evaluation.record.settings.model


@pytest.mark.parametrize("last", [LogisticRegression(), LinearSVC()], ids=str)
def test_a_scikit_learn_estimator_as_it_is(last, reviews):
    estimator = make_pipeline(CountVectorizer(), last).fit(*zip(*tiny.reviews(24), strict=True))
    rows = tiny.reviews(40, seed=1)
    figures = robench.scan(estimator, reviews, attacked_rows=10).summary["sets"]["reviews"]
    assert figures["accuracy"] == estimator.score(*zip(*rows, strict=True)) > figures["robust_accuracy"]


def test_a_function_from_the_command_line_and_never_from_a_file(cli, reviews, write_suite):
    Path("mine.py").write_text("def always(texts): return ['positive'] * len(texts)\nclass Box: call = always\n")
    for name in ("mine:always", "mine.py:Box.call"):
        given = ["--model", name, "--labels", "negative,positive", "--data", reviews, *COLUMNS]
        assert json.loads(cli("evaluate", *given, "--json").stdout)["sets"]["reviews"]["accuracy"] == 0.5
    cli("generate", *given, "--limit", "2", "--out", "edits.jsonl")
    assert "cannot tell" in cli("compare", "mine:always", "mine.py:Box.call").stdout
    assert "Cannot load" in cli("scan", "--model", "mine:absent", reviews, status=2).stderr
    Path("trap.py").write_text("open('ran', 'w')")
    cli("evaluate", "--suite", write_suite(model="trap:call"), status=2)
    assert not Path("ran").exists()


@pytest.mark.parametrize("problem", ["multi_label_classification", None])
@pytest.mark.parametrize("threshold", [0.2, 0.5])
def test_one_output_at_a_threshold(tmp_path, write_csv, problem, threshold):
    network, tokenizer = tiny.build("bert", labels=["spam", "Toxic", "rude"])
    network.config.problem_type = problem
    folder = tiny.save(tmp_path / "model", network, tokenizer)
    logits = torch.tensor(tiny.plain_logits(folder, TEXTS))
    shares = (logits.sigmoid() if problem else logits.softmax(1))[:, 1].numpy()
    threshold = float(np.quantile(shares, threshold))
    options = {"output": "toxic", "threshold": threshold}
    assert (opened(folder, **options).logits(TEXTS).argmax(1) == (shares > threshold)).all()
    data = write_csv("rows.csv", [(text, "toxic" if row < 8 else "not toxic") for row, (text,) in enumerate(TEXTS)])
    settings = {"check_labels": False, "attack.family_rows": 4}
    figures = robench.evaluate(
        folder, data, text="text", label="label", model_options=options, attack="standard", settings=settings
    ).sets["rows"]
    assert figures["catch_rate"] == np.mean(shares[:8] > threshold) >= figures["robust_catch_rate"]
    assert figures["false_alarm_rate"] == np.mean(shares[8:] > threshold)


def test_hatechecks_variants_stand_beside_their_originals(shared_data):
    from robench.config.suite import load_suite
    from robench.data.rows import load_rows

    suite, _ = load_suite("moderation", None, {})
    whole, variants, originals = (load_rows(source, suite.labels).examples for source in suite.tests.values())
    assert (len(whole), len(variants), len(originals)) == (3728, 760, 760)
    plain = {row.fields for row in whole if not row.tags["functionality"].startswith("spell")}
    assert {row.fields for row in originals} <= plain and plain.isdisjoint(row.fields for row in variants)
