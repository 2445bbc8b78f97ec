# The generic builder, asking for a chat; multiple choice; three trials of each sample.
#   metalchat-ref solve docs/examples/quiz.yaml --dataset docs/examples/quiz.jsonl --max-tokens 8
key: quiz
definition:
  solver:
    type: single_turn_solver
    input_builder:
      type: generic
      template: >
        {"messages": [
          {"role": "user", "content": "Which is a fruit?\nA. Stone\nB. Chair\nC. Apple\nAnswer with a letter."},
          {"role": "assistant", "content": "C"},
          {"role": "user", "content": "{{ sample.question }}\n
          {%- for letter, option in "ABC" | zip(sample.options) %}{{ letter }}. {{ option }}\n{% endfor -%}
          Answer with a letter."}]}
  scorers:
    - type: string_equals_mcqa
      ground_truth_choice: "{{ sample.answer }}"
      choices: '["A", "B", "C"]'
      metrics:
        - {type: mean, field: is_correct}
        - {type: mean, field: one_of_two}
  trials:
    num_trials: 3
    score_aggregators:
      - score_name: is_correct
        aggregator: {function: pass@k, k: 2, score_name: one_of_two}
