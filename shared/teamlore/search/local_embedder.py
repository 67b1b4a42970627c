"""Embeddings from a local ONNX model, through fastembed."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from teamlore.errors import Unavailable, first_line
from teamlore.providers.vectors import Vector
from teamlore.settings import DEFAULT_EMBEDDING_MODEL

if TYPE_CHECKING:
    from fastembed import TextEmbedding

_RETRY_SECONDS = 60
_MIN_THREADS = 2
_MAX_THREADS = 4
_NICENESS = 10
_DEFAULT_MODEL_DIMENSIONS = 384
_TOKENIZER_FILES = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
)


class LocalEmbedder:
    """One model. It loads in a thread on first use, so a search can time out during a download."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._lock = threading.Lock()
        self._background = ThreadPoolExecutor(
            _thread_count(), thread_name_prefix="embedding", initializer=_lower_thread_priority
        )
        self._loading: Future[TextEmbedding] | None = None
        self._failed_at: float | None = None

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        """Embed stored texts at a low priority. It waits for the model as long as it takes."""
        model = self._wait_for_model(seconds=None)

        # Batching is no faster on a CPU, and would make a text's vector depend on its batch.
        def embed_alone(text: str) -> Vector:
            (vector,) = model.passage_embed([text])
            return vector.astype("float32")

        # Only a few are queued at a time, so that a caller who holds a lock waits for no batch.
        most_queued = _thread_count() + 1
        vectors: list[Future[Vector]] = []
        for text in texts:
            if len(vectors) >= most_queued:
                vectors[-most_queued].result()
            vectors.append(self._background.submit(embed_alone, text))
        return [vector.result() for vector in vectors]

    def embed_query(self, query: str, *, wait_seconds: float) -> Vector:
        (vector,) = self._wait_for_model(wait_seconds).query_embed(query)
        return vector.astype("float32")

    def start_loading(self) -> "Future[TextEmbedding]":
        """Load the model in a thread, unless that has begun already."""
        with self._lock:
            if self._loading is None or self._is_time_to_retry():
                self._loading = Future()
                self._failed_at = None
                threading.Thread(target=self._load_into, args=[self._loading], daemon=True).start()
            return self._loading

    def _wait_for_model(self, seconds: float | None) -> "TextEmbedding":
        loading = self.start_loading()
        try:
            # Waits for the load to end, and returns None if it succeeded.
            error = loading.exception(seconds)
        except TimeoutError:
            raise self._unavailable("is still loading") from None
        if error:
            raise self._unavailable(f"cannot be loaded ({first_line(error)})")
        return loading.result()

    def _is_time_to_retry(self) -> bool:
        return self._failed_at is not None and time.monotonic() - self._failed_at > _RETRY_SECONDS

    def _load_into(self, loading: "Future[TextEmbedding]") -> None:
        try:
            loading.set_result(_load(self.model))
        except Exception as error:
            self._failed_at = time.monotonic()
            loading.set_exception(error)

    def _unavailable(self, why: str) -> Unavailable:
        return Unavailable(
            f"The embedding model {self.model} {why}.", code="embedding_model_unavailable"
        )


@cache
def shared_embedder(model: str) -> LocalEmbedder:
    """Return the one copy of a model that the gateway and the worker of a process share."""
    return LocalEmbedder(model)


def _thread_count() -> int:
    half_the_cores = (os.cpu_count() or 1) // 2
    return min(max(half_the_cores, _MIN_THREADS), _MAX_THREADS)


def _lower_thread_priority() -> None:
    """Lower this thread's CPU priority, so that a backlog leaves a laptop usable."""
    # Only Linux has priorities for single threads.
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(_NICENESS)


def _load(name: str) -> "TextEmbedding":
    # These libraries are slow to import, and read the variables as they are imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    import onnxruntime
    from fastembed import TextEmbedding

    onnxruntime.disable_telemetry_events()
    _register_default_model()
    supported = {model["model"].lower(): model for model in TextEmbedding.list_supported_models()}
    description = supported.get(name.lower())
    if description is None or not description["sources"]["hf"]:
        raise LookupError("fastembed has no model of that name; check TEAMLORE_EMBEDDING_MODEL")
    weights = [description["model_file"], *description["additional_files"]]
    folder = _fetch(description["sources"]["hf"], weights)
    return TextEmbedding(name, cache_dir=folder, specific_model_path=folder, threads=1)


@cache
def _register_default_model() -> None:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(
        DEFAULT_EMBEDDING_MODEL,
        PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=DEFAULT_EMBEDDING_MODEL),
        dim=_DEFAULT_MODEL_DIMENSIONS,
        model_file="onnx/model_quantized.onnx",
    )


def _fetch(repository: str, weights: list[str]) -> str:
    """Download those of a model's files that are not cached, and return their folder.

    This is not left to fastembed, which caches in a temporary folder and sleeps 40 s when offline.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in (*weights, *_TOKENIZER_FILES):
        cached = try_to_load_from_cache(repository, name)
        path = cached if isinstance(cached, str) else hf_hub_download(repository, name)
    # The last file is one of the tokenizer's, which lie at the top of the folder.
    return str(Path(path).parent)
