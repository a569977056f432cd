"""The part of Groovy in which configs list their tables and place their keys."""
