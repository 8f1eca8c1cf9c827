"""Typed schemas of the public JSON. Every key is released: add keys, but never rename one."""
