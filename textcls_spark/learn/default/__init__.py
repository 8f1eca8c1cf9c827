"""The default learner (``method = "auto"``). The entry point is ``trainer.fit_default``.

A logits array has ``n_columns`` columns: one per class, optionally followed by a *background*
column for off-topic text. ``class_priors`` then includes that column, unless stated otherwise.
"""
