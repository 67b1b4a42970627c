"""mem0 and MemPalace, in process and without a language model. Run in their own environment.

Both get the full-precision MiniLM that they would download, and one record for each turn.
"""

import itertools
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.search import datasets, scoring
from benchmarks.search.datasets import Corpus, Question

MODEL = "Xenova/all-MiniLM-L6-v2"
FILES = "config.json special_tokens_map.json tokenizer_config.json tokenizer.json vocab.txt".split()
DIMENSIONS = 384
TURNS_AT_ONCE = 64


def copy_model(folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    folder.mkdir(parents=True)
    for name in (*FILES, "onnx/model.onnx"):
        shutil.copy(hf_hub_download(MODEL, name), folder)
    return folder


class Mem0:
    def __init__(self, scratch: Path) -> None:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        self._scratch = scratch
        model_folder = copy_model(scratch / "model")
        TextEmbedding.add_custom_model(
            MODEL,
            PoolingType.MEAN,
            normalization=True,
            sources=ModelSource(hf=MODEL),
            dim=DIMENSIONS,
            model_file="model.onnx",
        )
        self._embedder = TextEmbedding(MODEL, specific_model_path=str(model_folder))
        (scratch / "bm25").mkdir()
        (scratch / "bm25" / "english.txt").write_text(os.environ["STOP_WORDS"].replace(" ", "\n"))
        self._memory: Any = None

    def prepare(self, corpus: Corpus) -> None:
        """Open a store for this corpus alone: its local Qdrant slows with all that it holds."""
        from fastembed import SparseTextEmbedding
        from mem0 import Memory
        from mem0.embeddings import fastembed

        fastembed.TextEmbedding = lambda model_name: self._embedder
        folder = self._scratch / corpus.name
        folder.mkdir()
        store = {"path": str(folder / "qdrant"), "embedding_model_dims": DIMENSIONS}
        # It insists on a client for a language model, and never calls it.
        unused = {"api_key": "none", "openai_base_url": "http://127.0.0.1:9"}
        self._memory = Memory.from_config(
            {
                "embedder": {"provider": "fastembed", "config": {"model": MODEL}},
                "vector_store": {"provider": "qdrant", "config": store},
                "llm": {"provider": "openai", "config": unused},
                "history_db_path": str(folder / "history.db"),
            }
        )
        self._memory.vector_store._bm25_encoder = SparseTextEmbedding(
            "Qdrant/bm25", specific_model_path=str(self._scratch / "bm25")
        )

    def store(self, corpus: Corpus) -> None:
        for turn in corpus.turns:
            self._memory.add(turn.line, user_id="team", metadata={"turn": turn.id}, infer=False)

    def finish_storing(self) -> None:
        """It embeds as it stores."""

    def search(self, corpus: Corpus, question: Question, limit: int) -> list[str]:
        response = self._memory.search(question.text, top_k=limit, filters={"user_id": "team"})
        return [hit["metadata"]["turn"] for hit in response["results"]]


class MemPalace:
    def __init__(self, scratch: Path) -> None:
        copy_model(scratch / ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx")
        self._scratch = scratch

    def prepare(self, corpus: Corpus) -> None:
        from mempalace.palace import get_collection

        self._palace = str(self._scratch / corpus.name)
        self._collection = get_collection(self._palace)

    def store(self, corpus: Corpus) -> None:
        for start in range(0, len(corpus.turns), TURNS_AT_ONCE):
            turns = corpus.turns[start : start + TURNS_AT_ONCE]
            numbers = [str(number) for number in range(start, start + len(turns))]
            self._collection.upsert(
                ids=numbers,
                documents=[turn.line for turn in turns],
                # A hit names its source file, so that is where the turn's number goes.
                metadatas=[{"wing": "w", "room": "r", "source_file": number} for number in numbers],
            )

    def finish_storing(self) -> None:
        """It embeds as it stores."""

    def search(self, corpus: Corpus, question: Question, limit: int) -> list[str]:
        from mempalace.searcher import search_memories

        response = search_memories(question.text, self._palace, n_results=limit)
        return [corpus.turns[int(hit["source_file"])].id for hit in response["results"]]


def prepared(system: Mem0 | MemPalace, corpora: Iterable[Corpus]) -> Iterator[Corpus]:
    """Yield each corpus once its store is open, so that opening it is not timed."""
    for corpus in corpora:
        system.prepare(corpus)
        yield corpus


def open_peer(name: str, scratch: str) -> Mem0 | MemPalace:
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    os.environ |= {"MEM0_TELEMETRY": "False", "ANONYMIZED_TELEMETRY": "False", "HOME": scratch}
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    system_class = {"mem0": Mem0, "mempalace": MemPalace}[name]
    return system_class(Path(scratch))


def main(name: str, data: str, scratch: str, first: str | None = None) -> None:
    system = open_peer(name, scratch)
    corpora = itertools.islice(datasets.read(Path(data)), int(first) if first else None)
    figures = scoring.run(system, prepared(system, corpora))
    print(json.dumps(figures), flush=True)
    # Their stores complain when they are closed at exit.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
