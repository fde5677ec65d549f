"""Minimal rewrites from an instruction-tuned model, turned into span edits."""

from pydantic import PositiveInt

from robench.errors import InputError
from robench.generators.parts import Search, Writer
from robench.generators.requests import Write
from robench.generators.searches.greedy import rank_words
from robench.generators.task import Steps, Task, best_of
from robench.models.chat import Prompt, chat_url
from robench.registry import searches
from robench.text.edits import Draft, Edit, difference, passage_round, with_edit
from robench.text.words import Word

LOCAL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
INSTRUCTION = "Each time, write the text again with one word replaced by a synonym. Change nothing else.\n\n"
REQUEST = 'Text: {}\nReplace "{}".'
EXAMPLES = (
    *(INSTRUCTION + REQUEST.format("The shop shut early.", "shut"), "The shop closed early."),
    *(REQUEST.format("a huge and noisy crowd .", "huge"), "a massive and noisy crowd ."),
)


def _rewrite(task: Task, word: Word) -> Steps[list[Edit]]:
    field, start, end = passage_round(task.fields[word.field], word.span)
    text = task.fields[field][start:end]
    (reply,) = yield Write([Prompt((*EXAMPLES, REQUEST.format(text.strip(), word.text)), len(text) // 2 + 24)])
    reply = reply.removeprefix("Text:").strip()
    if '"' not in text:
        reply = reply.strip('"')
    if not reply:
        task.tally["no reply"] += 1
        return []
    edits = [Edit(field, start + edit.start, start + edit.end, edit.text) for edit in difference((text,), (reply,))]
    # Models add capitals and drop a last full stop unasked.
    return [edit for edit in edits if edit.text.strip(" .").casefold() != task.old(edit).strip(" .").casefold()]


def _checked(task: Task, draft: Draft, edits: list[Edit]) -> Steps[Draft | None]:
    """The draft with all of a rewrite's edits, or None: a part of a rewrite need not be a sentence."""
    protected = [word.span for word in task.words if word not in task.editable]
    for edit in edits:
        if any(map(edit.collides, protected + [other.span for other in draft])):
            task.tally["protected word"] += 1
            return None
        if not (yield from task.allowed(draft, [edit])):
            return None
        draft = with_edit(draft, edit)
    return draft


@searches.register("rewrites")
def rewrites(*, llm: str | None = None, url: str | None = None, tries: PositiveInt = 4) -> Search:
    """Ask for a rewrite at the `tries` words whose deletion hurts most, and keep those that lower the margin."""
    if url and not llm:
        raise InputError("Give the name that the server knows its model by: --set llm=NAME.")

    def run(task: Task) -> Steps[Draft]:
        current = task.start
        for word in (yield from rank_words(task, "deletion"))[:tries]:
            if draft := (yield from _checked(task, current.draft, (yield from _rewrite(task, word)))):
                current = best_of([current, *(yield from task.score([draft]))])
            if current.flipped or not task.has_room(current.draft):
                break
        return current.draft

    return Search(run, writer=Writer(llm or LOCAL_MODEL, url and chat_url(url)))
