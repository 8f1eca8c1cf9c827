"""Teachers: classifiers of the driver sample, whose logits the default learner stacks."""
