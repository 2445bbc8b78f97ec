key: parity
config_spec:
  - {type: string, key: opening, default_value: "Pick a number:"}
definition:
  solver:
    type: single_turn_solver
    input_builder:
      type: chat_completion
      input_messages:
        - {role: user, content: "<< config.opening >> {{ sample.q }}"}
  scorers:
    - type: string_equals
      ground_truth: "0"
      value: "{{ solver_output.trace.get_last_assistant_text() | int % 2 }}"
  trials: {num_trials: 2}
