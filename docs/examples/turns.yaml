# The pass-through solver scores stored conversations, and a postprocessor makes a row of each turn. No model loads.
#   metalchat-ref solve docs/examples/turns.yaml --dataset docs/examples/chats.jsonl
key: turns
definition:
  solver:
    type: pass_through_solver
    trace_column: chat
    postprocessor:
      type: python
      postprocess_snippet: |
        from latticeflow.core.dtypes import SolverTrace, Trace

        def postprocess(sample, solver_output):
            return [
                ({"turn": number}, SolverTrace(trace=Trace.from_items([turn.user_message, *turn.assistant_items])))
                for number, turn in enumerate(solver_output.trace.turns)
            ]
  scorers:
    - type: python
      key: length
      compute_scores_snippet: |
        def compute_scores(sample, solver_output):
            words = len(solver_output.trace.get_last_assistant_text().split())
            return {"is_brief": words <= 5, "words": words}
      metrics:
        - {type: mean, field: is_brief}
        - {type: max, field: words}
