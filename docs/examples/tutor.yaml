# A Python solver that asks a second model, from `task_config`, for a hint. --config tutor=NAME chooses that model.
#   metalchat-ref solve docs/examples/tutor.yaml --dataset docs/examples/capitals.csv
key: tutor
config_spec:
  - {type: model, key: tutor}
  - {type: string, key: style, default_value: Answer in a few words.}
definition:
  solver:
    type: python
    run_solver_snippet: !include tutor.py
  scorers:
    - type: python
      compute_scores_snippet: !include mentions.py
