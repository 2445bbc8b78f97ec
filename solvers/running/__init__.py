"""Where samples run: `models` names the models, `batcher` feeds them, `threads` or `cluster` drives the samples."""
