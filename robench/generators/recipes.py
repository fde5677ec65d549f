"""The built-in generators."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import PositiveInt

from robench import registry
from robench.config.base import Choice, OneOrMore
from robench.errors import InputError
from robench.generators import constraints, meaning, proposers
from robench.generators.parts import Constraint, Proposer, Recipe
from robench.generators.searches import greedy, guided, noise, population, rewriting, standard
from robench.perturbations.neighbourhood import families_for
from robench.registry import generators, perturbations

ENCODER = "a sentence-transformers encoder for the Universal Sentence Encoder"
WORDNET = "WordNet synonyms for counter-fitted vectors"
# Vectors of unit length that lie within a squared distance of 0.5 have this cosine.
GENETIC_MIN_COSINE = 0.75


def _luu_constraints() -> list[Constraint]:
    return [constraints.negations(), constraints.polarity(), constraints.part_of_speech()]


def _guards(guard: bool) -> list[Constraint]:
    return [constraints.negations(), constraints.antonyms()] if guard else []


def _usual_constraints(guard: bool = False) -> list[Constraint]:
    return [constraints.stopwords(), *_guards(guard), constraints.part_of_speech(noun_verb=True)]


def _synonyms(vectors: str | None, count: int, min_cosine: float) -> tuple[Proposer, list[str]]:
    if vectors:
        return proposers.vectors(file=vectors, candidates=count, min_cosine=min_cosine), []
    return proposers.wordnet(candidates=count), [WORDNET]


@generators.register("standard")
def standard_recipe(
    *,
    edits: PositiveInt = 3,
    exhaustive: bool = False,
    without: OneOrMore[str] = [],  # noqa: B006
    english: bool = True,
    training: bool = False,
) -> Recipe:
    """The standard test: the worst few edits from a fixed set of typos and the like, which all keep the label."""
    families = [name for name in families_for(without, english, training) if perturbations[name].traits.kind != "words"]
    if not families:
        raise InputError("Every family of edits is switched off. See `robench list perturbations`.")
    return Recipe(standard.worst_case(families, edits, exhaustive, training))


@generators.register("guided")
def guided_recipe(
    *,
    candidates: PositiveInt = 50,
    positions: PositiveInt = 3,
    first_tries: PositiveInt = 20,
    tries: PositiveInt = 6,
    guard: bool = False,
) -> Recipe:
    """Our own, and the fastest: a gradient picks words and masked-LM candidates; needless edits are undone."""
    search = guided.guided(positions=positions, first_tries=first_tries, tries=tries)
    return Recipe(search, [proposers.masked_lm(candidates=candidates)], _usual_constraints(guard))


@generators.register("guided-multilingual")
def guided_multilingual(*, candidates: PositiveInt = 50) -> Recipe:
    """`guided` without its English stopwords and tagger, for any language that the masked LM knows."""
    return replace(guided_recipe(candidates=candidates), constraints=[])


def _meaning_constraints(both: bool, cosine: float, word_cosine: float, probability: float | None) -> list[Constraint]:
    protected = [constraints.negations(), meaning.quantifiers(), meaning.numbers(), meaning.names()]
    agreeing = [constraints.antonyms(), meaning.shared_words(both=both), meaning.inflection()]
    drift = meaning.drift(min_cosine=cosine, min_word_cosine=word_cosine)
    checked = [] if probability is None else [meaning.checker(min_probability=probability)]
    return [constraints.stopwords(), *protected, *agreeing, drift, *checked]


@generators.register("faithful")
def faithful(
    *,
    candidates: PositiveInt = 1000,
    senses: PositiveInt = 8,
    min_cosine: meaning.Cosine = meaning.MIN_COSINE,
    min_word_cosine: meaning.Cosine = meaning.MIN_WORD_COSINE,
    min_probability: meaning.Probability | None = meaning.MIN_PROBABILITY,
) -> Recipe:
    """`guided` with near-synonyms alone and constraints that protect the meaning: fewer flips, more of them valid."""
    return Recipe(
        guided.guided(first_tries=40, tries=12),
        [proposers.near_synonyms(candidates=candidates, senses=senses)],
        _meaning_constraints(True, min_cosine, min_word_cosine, min_probability),
    )


@generators.register("llm")
def llm(
    *,
    llm: str | None = None,
    url: str | None = None,
    tries: PositiveInt = 4,
    min_cosine: meaning.Cosine = meaning.MIN_COSINE,
    min_word_cosine: meaning.Cosine = meaning.MIN_WORD_COSINE,
    min_probability: meaning.Probability | None = meaning.MIN_PROBABILITY,
) -> Recipe:
    """Minimal rewrites from an instruction-tuned model, local or at a `url`, under the constraints of `faithful`."""
    limits = _meaning_constraints(False, min_cosine, min_word_cosine, min_probability)
    return Recipe(rewriting.rewrites(llm=llm, url=url, tries=tries), (), limits)


@generators.register("bae-r")
def bae_r(
    *, candidates: PositiveInt = 50, explainer: str = "integrated-gradients", steps: PositiveInt | None = None
) -> Recipe:
    """Luu's constrained BAE-R: masked-LM words of the same polarity and part of speech, in order of attribution."""
    search = greedy.likeliest_first(explainer=explainer, steps=steps)
    return Recipe(search, [proposers.masked_lm(candidates=candidates)], _luu_constraints())


@generators.register("random-replace")
def random_replace(*, candidates: PositiveInt = 50) -> Recipe:
    """The candidates of bae-r at random positions: the control for its ranking."""
    return replace(bae_r(candidates=candidates), search=greedy.likeliest_first(explainer=None))


@generators.register("substitutions")
def substitutions(*, share: noise.Share = 0.1, constrained: bool = True) -> Recipe:
    """The candidates of bae-r at random words, asking no classifier: the pairs for attribution agreement."""
    limits = [constraints.stopwords(), *_luu_constraints()] if constrained else []
    return Recipe(noise.random_edits(share=share), [proposers.masked_lm()], limits)


@generators.register("random-swap")
def random_swap(*, share: noise.Share = 0.1) -> Recipe:
    """EDA's exchange of words. Noise: it asks no model."""
    return Recipe(noise.random_exchanges(share=share), constraints=[constraints.stopwords()])


@generators.register("typos")
def typos(*, share: noise.Share = 0.1) -> Recipe:
    """Everyday slips: neighbouring keys, letter case, dropped punctuation. Noise: it asks no model."""
    return Recipe(noise.random_edits(share=share), [proposers.typos()])


@generators.register("bae")
def bae(
    *,
    form: Literal["R", "I", "R/I", "R+I"] = "R",
    candidates: PositiveInt = 50,
    min_cosine: float | None = 0.8,
    guard: bool = False,
) -> Recipe:
    """BAE-style (Garg and Ramakrishnan 2020), with MiniLM for the Universal Sentence Encoder; form R, I, R/I or R+I."""
    sources = {"R": proposers.masked_lm(candidates=candidates), "I": proposers.masked_lm_insert(candidates=candidates)}
    similar = [] if min_cosine is None else [constraints.similarity(min_cosine=min_cosine)]
    return Recipe(
        greedy.ranked_greedy(ranking="deletion", in_turn=form == "R+I"),
        [source for letter, source in sources.items() if letter in form],
        [*_usual_constraints(guard), *similar],
        substitutes=[ENCODER if similar else "no sentence-encoder check"],
    )


@generators.register("textfooler")
def textfooler(*, vectors: str | None = None, min_cosine: float = 0.8) -> Recipe:
    """TextFooler-style (Jin et al. 2020), with WordNet for counter-fitted vectors and MiniLM for the encoder."""
    source, stand_ins = _synonyms(vectors, 50, 0.5)
    limits = [*_usual_constraints(), constraints.similarity(min_cosine=min_cosine, to_previous=True)]
    return Recipe(greedy.ranked_greedy(ranking="deletion"), [source], limits, substitutes=[*stand_ins, ENCODER])


@generators.register("pwws")
def pwws() -> Recipe:
    """PWWS (Ren et al. 2019): WordNet synonyms in order of weighted saliency, without the swap of named entities."""
    return Recipe(greedy.ranked_greedy(ranking="saliency"), [proposers.wordnet()], [constraints.stopwords()])


@generators.register("genetic")
def genetic(*, vectors: str | None = None, size: PositiveInt = 60, generations: PositiveInt = 20) -> Recipe:
    """Genetic-style (Alzantot et al. 2018), with WordNet for counter-fitted vectors and the masked LM for Google's."""
    source, stand_ins = _synonyms(vectors, 8, GENETIC_MIN_COSINE)
    return Recipe(
        population.genetic(population=size, generations=generations),
        [source],
        [constraints.stopwords(), constraints.likeliest(keep=4)],
        substitutes=[*stand_ins, "the masked LM for Google's billion-word LM"],
    )


@generators.register("iga")
def iga(*, vectors: str | None = None, size: PositiveInt = 60, generations: PositiveInt = 20) -> Recipe:
    """IGA-style (Wang et al. 2019), with WordNet for counter-fitted vectors."""
    source, stand_ins = _synonyms(vectors, 50, GENETIC_MIN_COSINE)
    search = population.genetic(population=size, generations=generations, improved=True)
    return Recipe(search, [source], [constraints.stopwords()], substitutes=stand_ins)


@generators.register("pso")
def pso(*, size: PositiveInt = 60, iterations: PositiveInt = 20) -> Recipe:
    """PSO-style (Zang et al. 2020), with WordNet synonyms of the same part of speech for HowNet."""
    return Recipe(
        population.particle_swarm(population=size, iterations=iterations),
        [proposers.wordnet(same_tag=True)],
        [constraints.stopwords()],
        substitutes=["WordNet synonyms for HowNet"],
    )


@generators.register("clare")
def clare(*, candidates: PositiveInt = 50, min_cosine: float = 0.7, guard: bool = False) -> Recipe:
    """CLARE-style (Li et al. 2021): replace, insert or merge, with MiniLM for the Universal Sentence Encoder."""
    sources = [
        proposers.masked_lm(candidates=candidates, min_probability=5e-4),
        proposers.masked_lm_insert(candidates=candidates, both_sides=False),
        proposers.masked_lm_merge(candidates=candidates),
    ]
    limits = [constraints.stopwords(), *_guards(guard), constraints.similarity(min_cosine=min_cosine)]
    return Recipe(greedy.exhaustive_greedy(), sources, limits, substitutes=[ENCODER])


@generators.register("deepwordbug")
def deepwordbug() -> Recipe:
    """DeepWordBug (Gao et al. 2018): misspell the words whose loss hurts most."""
    limits = [constraints.stopwords(), constraints.levenshtein(max_distance=30)]
    return Recipe(greedy.ranked_greedy(ranking="unknown"), [proposers.characters()], limits)


@generators.register("recipe", listed=False)
def recipe(*, title: str, search: object, proposers: object = (), constraints: object = ()) -> Recipe:
    """A user's own composition, from a YAML file."""

    def build(kind: registry.Registry, given: object) -> list[Any]:
        entries = given if isinstance(given, list | tuple) else [given] * (given is not None)
        return [Choice.parse(entry, f"{title}: {kind.kind}").bind(kind)() for entry in entries]

    searches = build(registry.searches, search)
    if len(searches) != 1:
        raise InputError(f"{title}: a recipe has exactly one search.")
    return Recipe(searches[0], build(registry.proposers, proposers), build(registry.constraints, constraints))
