"""XLIFF 1.2 and 2."""

from llama_recipes_ext.documents.formats.xliff.filling import Filling as read

__all__ = ["read"]
