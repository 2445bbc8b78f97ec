# A Python solver that votes. Its calls meet in one batch, and each has a seed of its own.
#   metalchat-ref solve docs/examples/vote.yaml --dataset docs/examples/capitals.csv --temperature 0.8
key: vote
config_spec:
  - {type: int, key: votes, default_value: 5, min: 1}
definition:
  solver:
    type: python
    run_solver_snippet: |
      import asyncio
      from collections import Counter

      async def run_solver(sample, model, trace, task_config):
          trace.append_user_message(f"What is the capital of {sample['country']}? Answer in one word.")
          replies = await asyncio.gather(*(model.predict(trace.items) for _ in range(task_config["votes"])))
          counts = Counter(reply.text for reply in replies)
          trace.add_model_response(max(replies, key=lambda reply: counts[reply.text]))
          return trace
  scorers:
    - type: python
      compute_scores_snippet: !include mentions.py
