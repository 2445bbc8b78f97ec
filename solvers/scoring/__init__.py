"""A scorer turns one sample into values; `trials` folds the repeats of a sample; a metric sums all of them up."""
