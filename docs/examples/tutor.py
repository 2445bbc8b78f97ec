from latticeflow.core.dtypes import Message, RawSample, SolverTrace


async def run_solver(sample: RawSample, model, trace: SolverTrace, task_config):
    request = f"In one sentence, name the largest cities of {sample['country']}."
    hint = await task_config["tutor"].predict([Message(role="user", content=request)])
    trace.append_system_message(task_config["style"])
    trace.append_user_message(f"{hint.text}\nWhat is the capital of {sample['country']}?")
    trace.add_model_response(await model.predict(trace.items))
    return trace
