key: echo
definition:
  solver:
    type: single_turn_solver
    input_builder:
      type: chat_completion
      input_messages: [{role: user, content: "{{ sample.q }}"}]
  scorers:
    - {type: string_equals, ground_truth: "{{ sample.q }}"}
