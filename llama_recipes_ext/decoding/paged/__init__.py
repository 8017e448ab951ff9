"""A cache in which a sentence takes only the slots that it fills, and attention reads no others."""
