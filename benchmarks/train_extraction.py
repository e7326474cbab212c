"""Train the model that chooses main text, score it on domains that it has not seen, and write its weights.

    python benchmarks/train_extraction.py DATA MANUALS

DATA holds page-types/ and article-extraction/. MANUALS has a folder for each Debian package in labelled_pages.py, as
`dpkg -x` unpacks it. The scores are cross-validated; the weights are then trained on all folds.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from labelled_pages import FOLDS, Sample, article_f1, articles, f1_by_type, manuals, page_types, tokens, weighted_f1
from made_up_pages import made_up_pages
from turbohtml import Element

from longline.content.html.tree import build_tree
from longline.content.text import block_model
from longline.content.text.block_facts import BlockFacts
from longline.content.text.block_model import LEAVES, BlockModel, Forest
from longline.content.text.blocks import Block
from longline.content.text.box_tree import Numbers
from longline.content.text.features import Features
from longline.content.text.selection import read_blocks, select_blocks
from longline.content.text.words import Lexicon

MADE_UP_PAGES = 1000
TREES = {"by_shape": 50, "in_context": 200}
PAGE_WEIGHTS = {"news": 3.0, "article": 1.3, "made up": 0.35}
MANUAL_WEIGHT = 0.6
ROWS_A_PAGE = 110  # drawn from a page of weight 1
SURE_SHARE = 1.0  # of a page's rows, from which a word's error there counts nearly in full
DOUBT = 12  # pages that are taken to show no error for any word
FEWEST_PAGES = 6  # that a word of a lexicon is on
RUN = 3  # words that must follow each other in the truth too
SETTINGS = {
    "objective": "cross_entropy", "num_leaves": LEAVES, "min_data_in_leaf": 150, "max_bin": 31,
    "feature_fraction": 0.22, "lambda_l2": 100, "use_missing": False, "num_threads": 1, "deterministic": True,
    "force_col_wise": True, "seed": 1, "verbose": -1,
}  # fmt: skip


@dataclass
class Example:
    fold: int
    features: Features
    is_from_the_web: bool
    all_labels: Numbers
    shares: Numbers  # how much each block counts
    drawn: Numbers  # the positions of those that the forests are trained on


def labels_from_text(blocks: list[Block], truth: str) -> Numbers:
    """The share of each block's words that the truth has too. Copies of one text share their credit."""

    def runs(words: list[str]) -> list[tuple[str, ...]]:
        return list(zip(*(words[at:] for at in range(RUN)), strict=False))

    each = [tokens(block.text) for block in blocks]
    on_page = runs([word for words in each for word in words])
    wanted, found = Counter(runs(tokens(truth))), Counter(on_page)
    credit = np.array([0] * (RUN - 1) + [min(1, wanted[run] / found[run]) for run in on_page] + [0] * RUN)
    of_word = np.max([credit[at : len(credit) - RUN + at + 1] for at in range(RUN)], axis=0)
    lines, copies = Counter(tuple(tokens(line)) for line in truth.splitlines()), Counter(map(tuple, each))
    labels, at = [], 0
    for words in each:
        as_line = min(1, lines[tuple(words)] / copies[tuple(words)]) if words else 0
        labels.append(max(as_line, of_word[at : at + max(len(words), 1)].mean()))
        at += len(words)
    return np.clip(np.array(labels) * 1.4 - 0.25, 0, 1)  # a few words in common are chance, a few others typography


def labels_from_markup(blocks: list[Block], content: str, menus: str) -> Numbers:
    nodes = [block.first if isinstance(block.first, Element) else block.first.parent for block in blocks]
    return np.array(
        [isinstance(at, Element) and at.closest(content) is not None and at.closest(menus) is None for at in nodes],
        float,
    )


def example_of(sample: Sample, random: np.random.Generator) -> Example | None:
    page = read_blocks(build_tree(sample.html, []), sample.url)
    if not (blocks := page.layout.blocks):
        return None
    by_text = "text" in sample.truth
    labels = labels_from_text(blocks, sample.truth["text"]) if by_text else labels_from_markup(blocks, **sample.truth)
    features = Features(BlockFacts(page.layout, page.headline.position), page.metadata)
    if by_text and labels @ features.facts.size < 0.5 * len(sample.truth["text"]):  # the truth is not in the markup
        return None
    # A block counts by its share of the page's content, as in the scores, and a short one for a little more.
    shares = (features.facts.size + 15.0) ** (0.85 if by_text else 0.5)
    shares /= max(labels @ shares, shares.sum() / 6)
    shares *= ROWS_A_PAGE * PAGE_WEIGHTS.get(sample.group, 1 if by_text else MANUAL_WEIGHT)
    if not by_text:  # markup labels no content wrongly, so losing any costs more
        shares *= 0.6 + 0.7 * labels
    drawn = np.flatnonzero(random.random(len(blocks)) < shares)
    return Example(sample.fold, features, by_text, labels, shares, drawn)


def fit(rows: lightgbm.Dataset, trees: int) -> Forest:
    dumped = lightgbm.train(SETTINGS | {"learning_rate": min(0.2, 20 / trees)}, rows, trees).dump_model()["tree_info"]
    distinct: dict[tuple[int, float], int] = {}
    tests = np.zeros((LEAVES - 1, len(dumped)), np.int32)
    ruled_out = np.zeros(tests.shape, np.uint16)
    leaves = np.zeros((len(dumped), LEAVES), np.float32)

    def add(node: dict[str, Any], tree: int, first: int) -> int:
        """Numbers the leaves under `node` from `first`, and returns the next number."""
        if "leaf_value" in node:
            leaves[tree, first] = node["leaf_value"]
            return first + 1
        middle = add(node["left_child"], tree, first)
        place = node["split_index"], tree
        tests[place] = distinct.setdefault((node["split_feature"], node["threshold"]), len(distinct))
        ruled_out[place] = (1 << middle) - (1 << first)
        return add(node["right_child"], tree, middle)

    for number, tree in enumerate(dumped):
        add(tree["tree_structure"], number, 0)
    features, thresholds = zip(*distinct, strict=True)
    return Forest(np.array(features, np.int32), np.array(thresholds, np.float32), tests, ruled_out, leaves)


def fit_folds(examples: Sequence[Example], drawn_features: list[Numbers], trees: int) -> list[Forest]:
    """A forest without each fold, and then one with all."""
    folds = np.concatenate([np.full(len(example.drawn), example.fold) for example in examples])
    labels = np.concatenate([example.all_labels[example.drawn] for example in examples])
    weights = np.concatenate([example.shares[example.drawn].clip(1, 25) for example in examples])
    rows = lightgbm.Dataset(np.hstack(drawn_features).T, labels, weight=weights, params=SETTINGS).construct()
    return [fit(rows.subset(np.flatnonzero(folds != fold).tolist()), trees) for fold in range(FOLDS + 1)]


def word_errors(page: Example, chances: Numbers) -> list[Numbers]:
    """For each lexicon, three rows: the page's words, the first score's error where they stand, and its weight."""
    features, tree = page.features, page.features.tree
    amounts = np.array([(page.all_labels - chances) * page.shares, page.shares])
    sections = np.array(
        [np.bincount(features.heading, row, len(chances)) * features.facts.is_heading for row in amounts]
    )
    spans = (
        (features.words, amounts),
        (features.words, sections),
        (features.facts.name_words, tree.sums(amounts) * ~features.facts.wraps),
    )
    found = []
    for words, sums in spans:
        stems, places = np.unique(words.stems, return_inverse=True)
        error, weight = (np.bincount(places, row[words.owners], len(stems)) for row in sums)
        found.append(np.array([stems, error / (weight + SURE_SHARE), weight / (weight + SURE_SHARE)])[:, weight > 0])
    return found


def fit_lexicon(pages: Sequence[Numbers]) -> Lexicon:
    words, errors, sureness = np.hstack(pages)
    stems, places, counts = np.unique(words.astype(np.int64), return_inverse=True, return_counts=True)
    weights = np.bincount(places, errors) / (np.bincount(places, sureness) + DOUBT)
    wanted = (counts >= FEWEST_PAGES) & (abs(weights) > 0.01)
    return Lexicon(stems[wanted], weights[wanted].astype(np.float32))


def train(examples: Sequence[Example]) -> list[BlockModel]:
    by_shape = fit_folds(examples, [page.features.shape[:, page.drawn] for page in examples], TREES["by_shape"])
    # The second forest must learn from first scores and lexicons as they are on unseen sites.
    scored = [(page, by_shape[page.fold].chances(page.features.shape)) for page in examples]
    errors = [(page.fold, word_errors(page, chances)) for page, chances in scored if page.is_from_the_web]
    lexicons = [
        [fit_lexicon(pages) for pages in zip(*(found for fold, found in errors if fold != without), strict=True)]
        for without in range(FOLDS + 1)
    ]
    contexts = [page.features.in_context(chances, lexicons[page.fold])[:, page.drawn] for page, chances in scored]
    return list(map(BlockModel, by_shape, fit_folds(examples, contexts, TREES["in_context"]), lexicons))


def report(models: list[BlockModel], typed: list[Sample], news: list[Sample]) -> None:
    def read(sample: Sample) -> tuple[Sample, str]:
        return sample, select_blocks(build_tree(sample.html, []), sample.url, model=models[sample.fold]).text

    results = list(map(read, typed))
    print(f"page types, unseen domains: {weighted_f1(results):.3f}")
    print(*(f"  {kind} {score:.3f}" for kind, score in f1_by_type(results).items()), sep="\n")
    print(f"articles, unseen domains: {article_f1(list(map(read, news))):.3f}")


def save(model: BlockModel, path: Path) -> None:
    np.savez_compressed(path, *model.by_shape, *model.in_context, *chain(*model.lexicons))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("manuals", type=Path)
    options = parser.parse_args()
    typed, news = page_types(options.data), articles(options.data)
    samples = typed + news + manuals(options.manuals, to_train=True) + made_up_pages(MADE_UP_PAGES)
    random = np.random.default_rng(1)
    models = train([example for sample in samples if (example := example_of(sample, random))])
    save(models[-1], Path(block_model.__file__).with_name(block_model.WEIGHTS))
    report(models, typed, news)


if __name__ == "__main__":
    main()
