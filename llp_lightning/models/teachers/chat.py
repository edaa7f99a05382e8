"""A language model on an OpenAI-compatible server, which names each text's class. Its answers are cached."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

import xxhash
from filelock import FileLock

from llp_lightning._utils.errors import InputError, counted, option, require
from llp_lightning._utils.messages import progress_bar, say
from llp_lightning.models.encoders.cache import DiskCache, key_of
from llp_lightning.models.teachers.prompts import Prompt

_KEY = "LLP_LIGHTNING_TEACHER_KEY"
_SIDE_BY_SIDE = 8
_SECONDS_A_REQUEST = 300
# The client waits between its own tries, as long as the server asks. A busy one is given this many such series.
_RETRIES = 3
_SERIES_IF_BUSY = 30
_BUSY = (429, 503, 529)
# The room is for a model that thinks aloud first. Some hosted models refuse both settings.
_SETTINGS: Mapping[str, Any] = {"temperature": 0, "max_tokens": 1024}

#: The numbers of the classes that a model has named, or None if its answer was no class.
Answer = list[int] | None


def chat_answers(url: str, model: str, prompt: Prompt, texts: Sequence[str]) -> list[Answer]:
    """Return a model's answer for each text. Only the texts that it has never been asked about are sent."""
    question = json.dumps([url.rstrip("/"), model, prompt.instructions]).encode()
    # The cache removes only files of other names to make room, so an answer that was paid for stays.
    cache = DiskCache(f"answers-{xxhash.xxh3_128_hexdigest(question)}")
    with _alone_with(cache):
        stored = dict(cache.read(list(map(key_of, texts))))
        answers = {text: json.loads(stored[key_of(text)]) for text in texts if key_of(text) in stored}
        if pending := [text for text in dict.fromkeys(texts) if text not in answers]:
            with closing(_Server(url, model, prompt, cache)) as server:
                say(f"Sending {counted(len(pending), 'text')} to the teacher {model} at {url}.")
                answers |= server.ask_all(pending)
    return [answers[text] for text in texts]


@contextmanager
def _alone_with(cache: DiskCache) -> Iterator[None]:
    """Make other fits wait, so that a sweep or several GPUs pay once."""
    try:
        held = FileLock(cache.path.with_suffix(".lock")).acquire()
    except OSError as error:
        raise InputError(
            f"The teacher's answers cannot be kept in {cache.path.parent} ({error.strerror}). Name another folder with "
            "LLP_LIGHTNING_CACHE."
        ) from None
    with held:
        yield


class _Server:
    def __init__(self, url: str, model: str, prompt: Prompt, cache: DiskCache) -> None:
        try:
            import openai
        except ImportError:
            raise InputError(f"{option('teacher_url')} needs a package: pip install 'llp-lightning[teacher]'") from None
        self.url, self.model, self.prompt, self.cache = url, model, prompt, cache
        self.key = os.environ.get(_KEY, "").strip()
        require(self.key.isascii() and self.key.isprintable(), f"{_KEY} has a character that no key has. Set it anew.")
        self.settings = _SETTINGS
        self.refused: list[str] = []
        self.has_answered = self.is_stopped = False
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        headers: Any = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *custom], openai.omit)
        self.client = openai.OpenAI(
            base_url=url,
            # Left to itself, the client would send this server the user's OpenAI account, and follow it elsewhere.
            api_key=self.key or "none",
            default_headers=headers | {"Authorization": f"Bearer {self.key or 'none'}"},
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
            max_retries=_RETRIES,
            timeout=_SECONDS_A_REQUEST,
        )

    def close(self) -> None:
        self.client.close()

    def ask_all(self, texts: Sequence[str]) -> dict[str, Answer]:
        import openai

        answers: dict[str, Answer] = {}
        pool = ThreadPoolExecutor(_SIDE_BY_SIDE)
        try:
            with progress_bar("Asking the teacher", "texts", total=len(texts)) as bar:
                for text, answer in zip(texts, pool.map(self._ask, texts), strict=True):
                    answers[text] = answer
                    bar.update()
        except (openai.OpenAIError, ValueError) as error:
            raise InputError(self._explained(error)) from None
        finally:
            # The requests under way are waited for, so that their answers are kept.
            self.is_stopped = True
            pool.shutdown(cancel_futures=True)
        return answers

    def _ask(self, text: str) -> Answer:
        import openai

        try:
            completion = self._complete(text)
        except openai.BadRequestError:
            # A filter may refuse a single text. If the first few are all refused, the request itself is at fault.
            self.refused.append(text)
            if len(self.refused) >= _SIDE_BY_SIDE and not self.has_answered:
                raise
            return None
        if not getattr(completion, "choices", None):
            raise ValueError("its reply is no chat completion")
        self.has_answered = True
        answer = self.prompt.classes_in(str(getattr(completion.choices[0].message, "content", None) or ""))
        # A reply may quote its text, and so only the classes are kept.
        self.cache.write([(key_of(text), json.dumps(answer).encode())])
        return answer

    def _complete(self, text: str) -> Any:
        import openai

        messages: Any = self.prompt.messages(text)
        for series_left in reversed(range(_SERIES_IF_BUSY)):
            settings = self.settings
            try:
                return self.client.chat.completions.create(model=self.model, messages=messages, **settings)
            except openai.APIStatusError as error:
                refuses_settings = error.status_code == 400 and any(name in error.message for name in settings)
                is_busy = error.status_code in _BUSY and error.code != "insufficient_quota"
                if self.is_stopped or not series_left or not (refuses_settings or is_busy):
                    raise
                if refuses_settings:
                    self.settings = {}

    def _explained(self, error: Exception) -> str:
        status = getattr(error, "status_code", None)
        advice = f"Check that it runs, and {option('teacher_url')}, which usually ends in /v1."
        if status in (401, 403):
            advice = f"Set {_KEY} to its key."
        elif status in (400, 404):
            advice = f"Check {option('teacher')}, and {option('teacher_url')}, which usually ends in /v1."
        elif status in _BUSY:
            advice = "Try again later."
        reason = f"{error} {error.__cause__ or ''}"
        reason = " ".join((reason.replace(self.key, "…") if self.key else reason).split())[:300]
        kept = " Its answers so far are kept." if self.has_answered else ""
        return f"The teacher {self.model} at {self.url} failed: {reason.rstrip('.')}. {advice}{kept}"
