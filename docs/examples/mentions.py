def compute_scores(sample, solver_output):
    reply = solver_output.trace.get_last_assistant_text()
    return {"is_correct": sample["capital"].lower() in reply.lower(), "words": len(reply.split())}
