"""The formats that can be translated, by their files' endings. Each module has `read(original, order)`."""

from importlib import import_module

from llama_recipes_ext.documents.document import Document, Order, Original

# format: (its module in this folder, its endings)
FORMATS = {
    "po": ("po", "po pot"),
    "xliff": ("xliff", "xlf xliff"),
    "json": ("json_resource", "json arb"),
    "html": ("html", "html htm xhtml"),
    "markdown": ("markdown", "md markdown"),
    "srt": ("subtitles", "srt"),
    "vtt": ("subtitles", "vtt"),
    "text": ("text", "txt"),
}


def read_document(original: Original, format_name: str, order: Order) -> Document:
    return import_module(f"{__package__}.{FORMATS[format_name][0]}").read(original, order)
