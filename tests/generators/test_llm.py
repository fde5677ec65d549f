import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import tiny
import transformers as hf

import robench
from robench.errors import InputError
from robench.models.chat import Prompt, chat_url
from robench.models.checkpoints import find_checkpoint
from robench.models.local_writer import LocalWriter
from robench.models.runtime import Runtime

KEY = "sk-test-0123456789"
REVIEW = "My friend saw this good film yesterday in a small town."


@pytest.fixture
def server(monkeypatch):
    """A chat-completions server on loopback. `failures` are sent first; `rewrite` makes its replies."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            served.requests.append((self.path, self.headers["Authorization"], body))
            text, word = re.fullmatch(r'(?s)Text: (.*)\nReplace "(.*)"\.', body["messages"][-1]["content"]).groups()
            reply = {"choices": [{"message": {"content": served.rewrite(text, word)}, "finish_reason": served.finish}]}
            status, content = served.failures.pop(0) if served.failures else (200, json.dumps(reply))
            status, content = served.answer(body) or (status, content)
            self.send_response(status)
            self.send_header("Retry-After", "0.01")
            self.send_header("Location", served.url + "/elsewhere")
            self.end_headers()
            self.wfile.write(content.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.url, served.finish = f"http://127.0.0.1:{served.server_port}/v1", "stop"
        served.requests, served.failures, served.rewrite = [], [], lambda text, word: text.replace("good", "dreadful")
        served.answer = lambda body: None
        monkeypatch.setenv("ROBENCH_LLM_KEY", KEY + "\n")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture
def rewrite(generate, server, write_csv, nltk_data):
    def call(rows=(REVIEW,), **settings):
        data = write_csv("one.csv", [(text, "positive") for text in rows])
        loose = {"lexicon": "nltk", "min_cosine": -1, "min_word_cosine": -1, "min_probability": None, "tries": 1}
        return generate("llm", data, **{"llm": "any", "url": server.url} | loose | settings)

    return call


def test_a_reply_becomes_span_edits_after_a_rate_limit_and_the_key_is_not_stored(rewrite, server, tmp_path):
    server.failures = [(429, "slow down")]
    server.rewrite = lambda text, word: f' "{text.replace("good", "dreadful").rstrip(".").lower()}"\n'
    (case,) = rewrite([REVIEW.replace(" ", "  ", 1)]).cases
    assert case["outcome"] == "flipped" and case["edits"] == [{"field": 0, "start": 20, "end": 24, "text": "dreadful"}]
    assert [request[:2] for request in server.requests] == [("/v1/chat/completions", f"Bearer {KEY}")] * 2
    assert server.requests[0][2]["model"] == "any"
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("good", "bad", "antonyms"),
        ("saw", "never saw", "negations"),
        ("film", "films", "inflection"),
        ("My", "Your", "protected word"),
        (REVIEW, "Sorry, I cannot help with that.", "protected word"),
        (REVIEW, "", "no reply"),
    ],
)
def test_a_rewrite_passes_the_constraints_or_counts_for_nothing(rewrite, server, old, new, reason):
    server.rewrite = lambda text, word: text.replace(old, new)
    with pytest.raises(InputError, match=f"found no candidate edit.*({reason})"):
        rewrite()


def test_a_rewrite_past_the_edit_limit_is_no_candidate(rewrite, server):
    server.rewrite = lambda text, word: text.replace("town", "town with good food, fine wine, lovely music")
    assert rewrite().summary["outcomes"] == {"no-candidates": 1}


def test_a_reasoning_model_gets_what_it_takes_and_room_to_think(rewrite, server):
    def answer(body):
        if refused := next((name for name in ("max_tokens", "temperature") if name in body), None):
            return 400, f"Unsupported parameter: '{refused}'"
        if body["max_completion_tokens"] < 1000:
            return 200, json.dumps({"choices": [{"message": {"content": "<think>Hm"}, "finish_reason": "length"}]})

    server.answer, server.rewrite = answer, lambda text, word: "<think>Hm.</think>\n" + text.replace("good", "dreadful")
    assert rewrite().cases[0]["outcome"] == "flipped"


def test_a_row_that_a_content_filter_refuses_stops_no_other(rewrite, server):
    server.answer = lambda body: (
        (400, '{"code": "content_filter"}') if "book" in body["messages"][-1]["content"] else None
    )
    cases = rewrite([REVIEW.replace("film", "book"), REVIEW]).cases
    assert [case["outcome"] for case in cases] == ["no-candidates", "flipped"]


def test_a_reply_that_was_cut_off_is_no_edit(rewrite, server):
    server.finish = "length"
    with pytest.raises(InputError, match="no reply"):
        rewrite()


@pytest.mark.parametrize(
    ("status", "content", "message"),
    [
        (401, f"Incorrect key {KEY}", r"401: 'Incorrect key \(the key\)'. Check ROBENCH_LLM_KEY"),
        (307, "", "answered 307"),
        (200, "<html>", "no chat completion"),
    ],
)
def test_a_servers_refusal_is_one_clear_message(rewrite, server, status, content, message):
    server.failures = [(status, content)]
    with pytest.raises(InputError, match=message):
        rewrite()
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "url",
    [
        "file:///x",
        "localhost:1",
        "https://me:secret@127.0.0.1/v1",
        "https://127.0.0.1/v1?key=secret",
        "http://a.invalid",
    ],
)
def test_a_url_that_would_expose_a_key_is_refused(url, monkeypatch):
    monkeypatch.setenv("ROBENCH_LLM_KEY", KEY)
    with pytest.raises(InputError) as raised:
        chat_url(url)
    assert "secret" not in str(raised.value)


def test_a_batch_gives_what_plain_transformers_writes_for_each_prompt():
    network, tokenizer = tiny.build("gpt2", hf.AutoModelForCausalLM, spread=0.05)
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    tokenizer.pad_token = tokenizer.eos_token
    batch = tokenizer([text + tokenizer.eos_token for text, _ in tiny.reviews(16)], padding=True, return_tensors="pt")
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    tiny.save("writer", tiny.teach(network, [{**batch, "labels": labels}] * 80, 1e-2), tokenizer)
    starts, expected = ["My friend saw this", "The", "We found the"], []
    for start in starts:
        inputs = tokenizer(start, return_tensors="pt")
        written = network.generate(**inputs, max_new_tokens=40, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        expected.append(tokenizer.decode(written, skip_special_tokens=True).strip())
    writer = LocalWriter(find_checkpoint("./writer"), Runtime.choose("cpu"))
    assert all(expected) and writer.write([Prompt((start,), 40) for start in starts]) == expected
    assert writer.write([Prompt(("The",), 2)]) == [""]


def test_a_small_instruction_tuned_model_rewrites(model, helpers, write_csv, nltk_data):
    data = write_csv("few.csv", [("The film was wonderful.", "positive"), ("The story was terrible.", "negative")])
    settings = helpers | {
        "llm": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "tries": 2,
        "min_cosine": -1,
        "min_word_cosine": -1,
        "min_probability": None,
    }
    found = robench.generate(model, data, text="text", generator="llm", settings=settings, out="edits.jsonl")
    assert found.summary["tally"]["candidates"] and len(Path("edits.jsonl").read_text().splitlines()) == 2


def test_someone_elses_record_sends_nothing_to_its_url(server, suite, nltk_data, monkeypatch, cli):
    generator = {"name": "llm", "llm": "any", "url": server.url, "min_cosine": -1, "min_word_cosine": -1}
    server.rewrite = lambda text, word: text.replace(word, "song")
    (path,) = robench.run(suite, generator=generator, controls=False).paths
    monkeypatch.setenv("ROBENCH_CACHE", "elsewhere")
    server.requests.clear()
    assert "a URL that you trust" in cli("export", path, "--to", "out", status=2).stderr
    assert "the store lacks this run" in cli("report").stderr and not server.requests
