"""A catalogue's message, which may hold several texts: ICU branches, or plural forms between pipes."""
