"""Train the filter's weights. It needs scikit-learn.

python -m benchmarks.lessons.train PROJECT...
python -m benchmarks.lessons.train PROJECT... --leave-each-out FOLDER

`labels.json` names the projects, and grades their paragraphs. The second form writes, for each
project, weights that never saw it, which `benchmarks.lessons.measure` takes.
"""

import argparse
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.lessons import projects
from teamlore.lessons import ranker
from teamlore.lessons.features import WORD_PREFIX, Features, features_of
from teamlore.lessons.likeness import vector_of
from teamlore.lessons.ranker import Regression, Weights

LABELS = json.loads(Path(__file__).with_name("labels.json").read_text(encoding="utf-8"))
# By grade: the probability that the regression should give, and how much the paragraph counts.
TARGETS = np.array([0, 0.3, 1, 1])
IMPORTANCES = np.array([1, 1, 1.5, 3])
# Scaling a group of features up weakens the penalty on its weights.
WORD_SCALE = 1.7
LAYOUT_SCALE = 0.3
VECTOR_SCALE = 0.7
# A word that fewer projects use may be one repo's own.
MIN_PROJECTS = 3
MIN_PARAGRAPHS = 5
MIN_WEIGHT = 0.03
DECIMALS = 3


class Example(NamedTuple):
    project: str
    text: str
    features: Features
    grade: int


def examples_of(project: Path) -> list[Example]:
    grades = {}
    for grade, references in LABELS["projects"][project.name]["grades"].items():
        grades |= dict.fromkeys(references.split(), int(grade))
    examples = []
    for paragraphs in projects.paragraphs_by_conversation(project):
        for paragraph in paragraphs:
            grade = grades.get(projects.reference_to(paragraph), 0)
            examples.append(Example(project.name, paragraph.text, features_of(paragraph), grade))
    return examples


def common_features(examples: Sequence[Example]) -> set[str]:
    paragraph_counts = Counter(name for example in examples for name in example.features)
    in_projects = {(name, example.project) for example in examples for name in example.features}
    project_counts = Counter(name for name, _project in in_projects)
    return {
        name
        for name, count in paragraph_counts.items()
        if count >= MIN_PARAGRAPHS and project_counts[name] >= MIN_PROJECTS
    }


def fit(examples: Sequence[Example], *, with_vectors: bool) -> Regression:
    vectorizer = DictVectorizer().fit([dict.fromkeys(common_features(examples), 1)])
    names = vectorizer.feature_names_
    scales = [WORD_SCALE if name.startswith(WORD_PREFIX) else LAYOUT_SCALE for name in names]
    inputs = vectorizer.transform([example.features for example in examples])
    if with_vectors:
        vectors = np.array([vector_of(example.text) for example in examples])
        inputs = sparse.hstack([inputs, vectors])
        scales += [VECTOR_SCALE] * vectors.shape[1]
    inputs = inputs @ sparse.diags(scales)

    # A target between 0 and 1 is given as two weighted rows, one for each class.
    grades = [example.grade for example in examples]
    targets = TARGETS[grades]
    shares = np.concatenate([targets, 1 - targets]) * np.tile(IMPORTANCES[grades], 2)
    classes = np.repeat([1, 0], len(examples))
    counts = shares > 0
    rows = sparse.vstack([inputs, inputs]).tocsr()[counts]
    model = LogisticRegression(max_iter=1_000).fit(rows, classes[counts], shares[counts])

    weights = (model.coef_[0] * scales).round(DECIMALS).tolist()
    by_name = zip(names, weights, strict=False)
    return Regression(
        bias=round(model.intercept_[0], DECIMALS),
        features={name: weight for name, weight in by_name if abs(weight) >= MIN_WEIGHT},
        vector=weights[len(names) :],
    )


def write_weights(examples: Sequence[Example], path: Path) -> None:
    names = sorted({example.project for example in examples})
    sources = "; ".join(LABELS["projects"][name]["source"] for name in names)
    weights = Weights(
        credit=f"Trained on model-labelled paragraphs of the conversations published in {sources}.",
        without_vectors=fit(examples, with_vectors=False),
        with_vectors=fit(examples, with_vectors=True),
    )
    path.write_text(weights.model_dump_json() + "\n", encoding="utf-8")
    print(f"Wrote {path}, from {len(examples):,} paragraphs.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, nargs="+")
    parser.add_argument("--leave-each-out", type=Path, metavar="FOLDER")
    options = parser.parse_args()

    examples = [example for project in options.projects for example in examples_of(project)]
    if options.leave_each_out is None:
        write_weights(examples, ranker.WEIGHTS_FILE)
        return
    options.leave_each_out.mkdir(exist_ok=True)
    for project in options.projects:
        others = [example for example in examples if example.project != project.name]
        write_weights(others, options.leave_each_out / f"{project.name}.json")


if __name__ == "__main__":
    main()
