# The single-turn solver with the chat builder.
#   metalchat-ref solve docs/examples/capitals.yaml --dataset docs/examples/capitals.csv
key: capitals
definition:
  solver:
    type: single_turn_solver
    input_builder:
      type: chat_completion
      input_messages:
        # One solved example sets the form. A small model recalls more in a sentence than in a single word.
        - role: user
          content: What is the capital of Italy?
        - role: assistant
          content: The capital of Italy is Rome.
        - role: user
          content: What is the capital of {{ sample.country }}?
  scorers:
    - type: string_equals
      ground_truth: "{{ sample.capital }}"
      value: "{{ trace.get_last_assistant_text() | regex_replace('.* is ', '') | trim(' .') }}"
