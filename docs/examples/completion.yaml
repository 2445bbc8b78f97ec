# The generic builder, asking for a raw completion. `value` picks the part of the reply that is compared.
#   metalchat-ref solve docs/examples/completion.yaml --dataset docs/examples/capitals.csv --max-tokens 8
key: completion
definition:
  solver:
    type: single_turn_solver
    input_builder:
      type: generic
      template: '{"prompt": "Italy: Rome\nChile: Santiago\n{{ sample.country }}:"}'
  scorers:
    - type: string_equals
      ground_truth: "{{ sample.capital }}"
      value: "{{ solver_output.output.choices[0].message.content.split('\n')[0] | trim }}"
