"""Where samples run: `models` names and loads the models, `batcher` runs samples here, `cluster` runs them there."""
