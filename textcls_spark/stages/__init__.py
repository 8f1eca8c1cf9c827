"""Pipeline stages. Each connects readers, an engine and an algorithm."""
