"""Classification metrics and precision-coverage curves."""
