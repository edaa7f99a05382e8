"""A language model on an OpenAI-compatible server, which names each text's class. Its answers are cached."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlsplit

import xxhash
from filelock import FileLock, Timeout

from llp_lightning._utils.errors import InputError, counted, option, require
from llp_lightning._utils.messages import progress_bar, say
from llp_lightning.models.encoders.cache import DiskCache, key_of
from llp_lightning.models.teachers.prompts import Prompt

_KEY = "LLP_LIGHTNING_TEACHER_KEY"
_SIDE_BY_SIDE = 8
_SECONDS_A_REQUEST = 180
# The client waits between its own tries, as long as the server asks. A busy one is given this many such series.
_RETRIES = 3
_SERIES_IF_BUSY = 30
_BUSY = (429, 503, 529)
_REFUSED = (400, 413, 422)
# The room is for a model that thinks aloud first. Some hosted models refuse both settings.
_SETTINGS: Mapping[str, Any] = {"temperature": 0, "max_tokens": 1024}

#: The numbers of the classes that a model has named, or None if its answer was no class.
Answer = list[int] | None


def chat_answers(url: str, model: str, prompt: Prompt, texts: Sequence[str]) -> list[Answer]:
    """Return a model's answer for each text. Only the texts that it has never been asked about are sent."""
    question = json.dumps([url.rstrip("/"), model, prompt.messages("")]).encode()
    # An answer may have been paid for, so it is kept whatever the cache's size.
    cache = DiskCache(f"answers-{xxhash.xxh3_128_hexdigest(question)}", is_limited=False)
    with _alone_with(cache):
        stored = dict(cache.read(list(map(key_of, texts))))
        answers = {text: json.loads(stored[key_of(text)]) for text in texts if key_of(text) in stored}
        if pending := [text for text in dict.fromkeys(texts) if text not in answers]:
            with closing(_Server(url, model, prompt, cache, has_answered=bool(stored))) as server:
                say(f"Sending {counted(len(pending), 'text')} to the teacher {model} at {url}.")
                answers |= server.ask_all(pending)
    return [answers[text] for text in texts]


@contextmanager
def _alone_with(cache: DiskCache) -> Iterator[None]:
    """Make other fits wait, so that a sweep or several GPUs pay once."""
    lock = FileLock(cache.path.with_suffix(".lock"))
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        say("Waiting for another fit, which is asking the same teacher.")
        held = lock.acquire()
    except OSError as error:
        raise InputError(
            f"The teacher's answers cannot be kept in {cache.path.parent} ({error.strerror}). Name another folder with "
            "LLP_LIGHTNING_CACHE."
        ) from None
    with held:
        yield


def _is_loopback(url: str) -> bool:
    return bool(re.fullmatch(r"(.+\.)?localhost|127[.\d]+|0\.0\.0\.0|::1", urlsplit(url).hostname or ""))


def _reply_in(completion: Any) -> str:
    if not getattr(completion, "choices", None):
        raise ValueError("its reply is no chat completion")
    choice = completion.choices[0]
    reply = str(getattr(choice.message, "content", None) or "")
    if choice.finish_reason == "length" and (not reply or reply.count("<think>") > reply.count("</think>")):
        raise ValueError("it was still thinking when its tokens ran out, so choose a model that answers at once")
    return reply


class _Server:
    def __init__(self, url: str, model: str, prompt: Prompt, cache: DiskCache, has_answered: bool) -> None:
        try:
            import openai
        except ImportError:
            raise InputError(f"{option('teacher_url')} needs a package: pip install 'llp-lightning[teacher]'") from None
        self.url, self.model, self.prompt, self.cache = url, model, prompt, cache
        self.key = os.environ.get(_KEY, "").strip()
        require(self.key.isascii() and self.key.isprintable(), f"{_KEY} has a character that no key has. Set it anew.")
        self.settings = _SETTINGS
        self.failures: dict[str, Exception] = {}
        self.failures_in_a_row = 0
        self.has_answered, self.is_stopped = has_answered, False
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        headers: Any = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *custom], openai.omit)
        self.client = openai.OpenAI(
            base_url=url,
            # Left to itself, the client would send this server the user's OpenAI account, follow it elsewhere,
            # and reach this very computer through a proxy.
            api_key=self.key or "none",
            default_headers=headers | {"Authorization": f"Bearer {self.key or 'none'}"},
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not _is_loopback(url)),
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
            if not self.has_answered:
                raise next(iter(self.failures.values()))
        except (openai.OpenAIError, ValueError) as error:
            raise InputError(self._explained(error)) from None
        finally:
            # The requests under way are waited for, so that their answers are kept.
            self.is_stopped = True
            pool.shutdown(cancel_futures=True)
        # A filter would refuse its texts again. A text on which the server broke down is worth another try.
        refused = [text for text, error in self.failures.items() if getattr(error, "status_code", None) in _REFUSED]
        self.cache.write([(key_of(text), b"null") for text in refused])
        return answers

    def _ask(self, text: str) -> Answer:
        import openai

        try:
            reply = _reply_in(self._complete(text))
        except (openai.APIStatusError, ValueError) as error:
            # A single text may be at fault. If many fail in a row, the server or the request is.
            self.failures[text] = error
            self.failures_in_a_row += 1
            if getattr(error, "status_code", 500) not in (*_REFUSED, 500) or self.failures_in_a_row >= _SIDE_BY_SIDE:
                raise
            return None
        self.has_answered, self.failures_in_a_row = True, 0
        answer = self.prompt.classes_in(reply)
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
