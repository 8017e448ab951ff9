"""The flags of `xconst translate` and `xconst serve`, which are also the keywords of `Translator`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from llama_recipes_ext import prompts
from llama_recipes_ext.artifacts.runs import DEFAULT_RUN, RECORD
from llama_recipes_ext.config.comet import CometSettings
from llama_recipes_ext.config.endpoint import Endpoint
from llama_recipes_ext.config.fields import CORPUS, DATA, FILE, MODEL, NOTHING, OUTPUT, REQUIRED, Settings, flag
from llama_recipes_ext.config.values import items_in
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import parse_language

Precision = Literal["float32", "bfloat16", "float16"]
# format: (its module in documents/formats, its endings)
DOCUMENT_FORMATS = {
    "po": ("po", "po pot"),
    "xliff": ("xliff", "xlf xliff"),
    "json": ("json_resource", "json arb"),
    "html": ("html", "html htm xhtml"),
    "markdown": ("markdown", "md markdown"),
    "srt": ("subtitles", "srt"),
    "vtt": ("subtitles", "vtt"),
    "text": ("text", "txt"),
}
DocumentFormat: Any = Literal[tuple(DOCUMENT_FORMATS)]
TARGET_FIELD = "{tgt}"


@dataclass(frozen=True, kw_only=True)
class LoadSettings(Settings):
    model: str = flag(str(DEFAULT_RUN), "a run folder, a PEFT adapter or a Hugging Face model", OUTPUT, MODEL)
    dtype: Precision | None = flag(None, "by default 16 bits where the hardware has them", OUTPUT)
    quantization: Literal["4bit", "8bit"] | None = flag(None, "8bit is faster on a CPU; both fit a smaller GPU", OUTPUT)
    trust_remote_code: bool = flag(False, "run Python code that comes with the model", NOTHING)


@dataclass(frozen=True, kw_only=True)
class SystemSettings(LoadSettings):
    """Also other people's systems: an adapter whose base is elsewhere, or a model behind an endpoint."""

    base_model: str | None = flag(None, "the model under an adapter, if not where the adapter says", OUTPUT, MODEL)
    endpoint: str | None = flag(None, "an OpenAI-compatible server's URL; --model is then its name there", OUTPUT)
    served_name: str | None = flag(None, "the server's name for --model, whose own prompt it then completes", OUTPUT)
    api_key_env: str | None = flag(None, "variable with the endpoint's key; OPENAI_API_KEY for OpenAI alone", NOTHING)
    concurrency: int = flag(8, "most requests to the endpoint at once", NOTHING, at_least=1, at_most=1000)
    retries: int = flag(8, "retries after a rate limit, a server error or a timeout", NOTHING, at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.remote and not self.remote.is_raw and self.model == str(DEFAULT_RUN):
            raise XConstError("--endpoint needs --model: the name that the server knows the model by.")
        if self.remote and (self.dtype or self.quantization or self.base_model):
            raise XConstError("--dtype, --quantization and --base_model do not apply to an --endpoint.")
        if (self.api_key_env or self.served_name) and not self.remote:
            raise XConstError(f"--{'api_key_env' if self.api_key_env else 'served_name'} needs --endpoint.")

    @property
    def remote(self) -> Endpoint | None:
        if self.endpoint is None:
            return None
        is_raw = bool(self.served_name) or (Path(self.model).expanduser() / RECORD).is_file()
        return Endpoint(
            self.endpoint, self.served_name or self.model, is_raw, self.api_key_env, self.concurrency, self.retries
        )


@dataclass(frozen=True, kw_only=True)
class DecodingSettings(Settings):
    beam_size: int = flag(5, "1 is greedy decoding", OUTPUT, at_least=1, at_most=64)
    max_new_tokens: int | None = flag(
        None, "a translation's token budget; by default by the source", OUTPUT, at_least=1
    )
    prompt_type: str | None = flag(None, "a template other than the one that the run trained on", OUTPUT)
    batch_size: int | None = flag(None, "most sentences at once; by default what fits the device", NOTHING, at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prompt_type is not None:
            prompts.decoding_template(self.prompt_type)


@dataclass(frozen=True, kw_only=True)
class SplitSettings(Settings):
    split_sentences: bool = flag(True, "cut a line into portions like those trained on, usually sentences", OUTPUT)


@dataclass(frozen=True, kw_only=True)
class GuardSettings(Settings):
    guard: bool = flag(True, "keep output in the target language, retry failures, and report the rest", OUTPUT)
    guard_model: Path | None = flag(None, "a fastText model for the guard; by default the run's own", OUTPUT, FILE)


@dataclass(frozen=True, kw_only=True)
class TranslateSettings(CometSettings, SplitSettings, GuardSettings, DecodingSettings, SystemSettings):
    """Translate lines of text, a document or a folder, with tags and placeholders intact."""

    src: str = flag(REQUIRED, "the language of the input", OUTPUT)
    tgt: str = flag(REQUIRED, f"the language to translate into; or several, with {TARGET_FIELD} in --output", OUTPUT)
    input: Path | None = flag(None, "a file, also .gz or .xz, or a folder; standard input by default", OUTPUT, FILE)
    output: Path | None = flag(None, "a file, which appears only when whole; standard output by default", NOTHING)
    format: DocumentFormat | None = flag(None, "the input's format; by default by its ending", OUTPUT)
    glossary: Path | None = flag(None, "terms that translations must use: TBX, a table or a list", OUTPUT, FILE)
    memory: str | None = flag(None, "earlier translations, whose exact matches are reused", OUTPUT, CORPUS)
    review: Path | None = flag(None, "a .tsv or .xlsx file that lists the segments, least sure first", NOTHING)
    review_model: str | None = flag(None, "a COMET model that needs no reference, to rank the review by", NOTHING)
    encoding: str = flag("utf-8-sig", "the input's text encoding", DATA)
    pivot: str | None = flag(None, "translate through this language", OUTPUT)
    device: str | None = flag(None, "cpu, cuda or cuda:N; by default a GPU if there is one", NOTHING)

    def __post_init__(self) -> None:
        super().__post_init__()
        for language in filter(None, (self.src, *self.targets, self.pivot)):
            parse_language(language)
        if len(self.targets) > 1 and (self.input is None or TARGET_FIELD not in str(self.output)):
            raise XConstError(f"Several targets need --input, and {TARGET_FIELD} in --output for each one's name.")
        if self.review_model and not self.review:
            raise XConstError("--review_model needs --review.")
        if self.review and self.review.suffix.lower() not in (".tsv", ".xlsx"):
            raise XConstError(f"--review {self.review}: give a name that ends in .tsv or .xlsx.")

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(items_in(self.tgt))) or [repr(self.tgt)]


KEY_VARIABLE = "XCONST_SERVE_KEY"


@dataclass(frozen=True, kw_only=True)
class ServeSettings(SplitSettings, GuardSettings, DecodingSettings, SystemSettings):
    """Serve a model over the LibreTranslate API, with a page for people. Concurrent requests share batches."""

    host: str = flag("127.0.0.1", "the address to listen on; any but loopback needs an API key", NOTHING)
    port: int = flag(5000, "0 takes any free port", NOTHING, at_least=0, at_most=65535)
    api_key_file: Path | None = flag(None, f"one accepted key a line; or set {KEY_VARIABLE}", NOTHING, FILE)
    languages: tuple[str, ...] = flag((), "the languages to offer; by default those that the run trained on", OUTPUT)
    pivot: str | None = flag(None, "translate through this language", OUTPUT)
    device: str | None = flag(None, "cpu, cuda or cuda:N; by default a GPU if there is one", NOTHING)
    lid_model: Path | None = flag(None, "fastText model for source=auto; else lid.176 or the run's", OUTPUT, FILE)
    max_body_bytes: int = flag(1_000_000, "the largest request, and so the largest file", NOTHING, at_least=1)
    max_texts: int = flag(500, "the most texts, lines or sentences in one request or file", NOTHING, at_least=1)
    max_characters: int = flag(2000, "the longest sentence", NOTHING, at_least=1)
    max_queue: int = flag(2000, "the most lines that all requests together may have in progress", NOTHING, at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        for language in filter(None, (*self.languages, self.pivot)):
            parse_language(language)
