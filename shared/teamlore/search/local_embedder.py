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
_TOKENIZER_FILES = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
)


class LocalEmbedder:
    """Loads on first use, in the background, so that a download holds up nobody for long."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._lock = threading.Lock()
        threads = min(max((os.cpu_count() or 2) // 2, 2), 4)
        self._background = ThreadPoolExecutor(threads, "embedding", _give_way)
        self._loading: Future[TextEmbedding] | None = None
        self._failed_at: float | None = None

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        model = self._loaded(None)

        # One at a time is no slower on a processor, and no text's vector depends on its batch.
        def one(text: str) -> Vector:
            return next(iter(model.passage_embed([text]))).astype("float32")

        return list(self._background.map(one, texts))

    def embed_query(self, query: str, *, wait_seconds: float) -> Vector:
        return next(iter(self._loaded(wait_seconds).query_embed(query))).astype("float32")

    def _loaded(self, wait_seconds: float | None) -> "TextEmbedding":
        with self._lock:
            may_retry = self._failed_at and time.monotonic() - self._failed_at > _RETRY_SECONDS
            if self._loading is None or may_retry:
                self._loading, self._failed_at = Future(), None
                threading.Thread(target=self._load_into, args=[self._loading], daemon=True).start()
            loading = self._loading
        try:
            error = loading.exception(wait_seconds)
        except TimeoutError:
            raise self._unavailable("is still loading") from None
        if error:
            raise self._unavailable(f"cannot be loaded ({first_line(error)})")
        return loading.result()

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
    """The gateway and the worker of one process share one copy of the model."""
    return LocalEmbedder(model)


def _give_way() -> None:
    """So that a backlog leaves a laptop usable. Only Linux has priorities for single threads."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(10)


def _load(name: str) -> "TextEmbedding":
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    import onnxruntime
    from fastembed import TextEmbedding

    onnxruntime.disable_telemetry_events()
    _register_default_model()
    known = {model["model"].lower(): model for model in TextEmbedding.list_supported_models()}
    if (description := known.get(name.lower())) is None or not description["sources"]["hf"]:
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
        dim=384,
        model_file="onnx/model_quantized.onnx",
    )


def _fetch(repository: str, weights: list[str]) -> str:
    """Not left to fastembed, which caches in a temporary folder and sleeps 40 s when offline."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in (*weights, *_TOKENIZER_FILES):
        cached = try_to_load_from_cache(repository, name)
        path = cached if isinstance(cached, str) else hf_hub_download(repository, name)
    return str(Path(path).parent)
