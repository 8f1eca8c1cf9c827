"""Scoring with a trained model, and the model file. Nothing here imports a trainer."""
