# Two datasets and no solver: how many rows of the first turn up in the second?
#   metalchat-ref solve docs/examples/overlap.yaml --dataset left=docs/examples/visited.csv --dataset right=docs/examples/capitals.csv
key: overlap
config_spec:
  - {type: dataset, key: left}
  - {type: dataset, key: right}
definition:
  dataset:
    keys: [<< config.left >>, << config.right >>]
  scorers:
    - type: python_all_samples
      compute_scores_snippet: |
        def compute_scores(samples):
            capitals = {row["capital"] for row in samples["<< config.right >>"]}
            return [{"is_capital": row["city"] in capitals} for row in samples["<< config.left >>"]]
