"""JSON resources: i18next, vue-i18n, FormatJS, ARB and Chrome's messages.json."""

from llama_recipes_ext.documents.formats.json_resource.filling import Filling as read

__all__ = ["read"]
