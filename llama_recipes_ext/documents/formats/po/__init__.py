"""gettext catalogues and templates."""

from llama_recipes_ext.documents.formats.po.filling import Filling as read

__all__ = ["read"]
