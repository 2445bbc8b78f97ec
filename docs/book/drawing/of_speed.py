"""The pictures of chapters 8 to 12."""

import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
from canvas import BLUE, GREEN, GREY, ORANGE, Canvas, axis, log_axis, model, spelling

from metalchat_ref import DEFAULT_MODEL
from metalchat_ref.generation.drafting import Lookup
from metalchat_ref.kernels.outliers import column_scales, column_sizes, rotate
from metalchat_ref.repository import open_repository
from metalchat_ref.repository.calibration import TEXT
from metalchat_ref.trace.hooks import with_hook
from metalchat_ref.workbench.specs import SPECS


def roofline():
    """From the table in chapter 8, whose cells are GB/s for one row and then GFLOP/s."""
    chapter = (Path(__file__).parents[1] / "08-matmul.md").read_text("utf-8")
    kinds = {"`loops`": (4, GREY), "`panels`": (4, GREEN), "ours, float32": (4, BLUE), "ours, bfloat16": (2, ORANGE)}
    across, up = log_axis(0.3, 1000, 60, 610), log_axis(1, 10_000, 360, 30)
    canvas = Canvas(405)
    canvas.grid(across, [0.3, 1, 10, 100, 1000], up, [1, 10, 100, 1000, 10_000])
    canvas.title(10, 16, "Billions of operations a second")
    canvas.text(335, 399, "operations for each byte that is read or written", anchor="middle")
    cells = {name: re.search(rf"\| {name} \|(.*)", chapter)[1].split("|")[0:6:2] for name in kinds}
    rates = {name: [float(cell.split()[0].replace(",", "")) for cell in row] for name, row in cells.items()}
    memory = max(row[0] for row in rates.values())
    canvas.text(across(0.35), up(400), f"memory: {memory:.0f} GB/s")
    for name, (weight_bytes, colour) in kinds.items():
        xs = [intensity(rows, weight_bytes) for rows in (1, 32, 512)]
        one_row, *ys = rates[name]
        for x, y in zip(xs, [one_row * xs[0], *ys], strict=True):
            canvas.dot(across(x), up(y), colour, 5)
        peak = max(ys)
        canvas.title(618, up(peak) + 4, name.strip("`"), colour)
        if name.startswith("ours"):
            canvas.line([(across(0.3), up(0.3 * memory)), (across(peak / memory), up(peak))], GREY, 1.5)
            canvas.line([(across(peak / memory), up(peak)), (across(1000), up(peak))], colour, 1.5)
    return canvas


def intensity(rows, weight_bytes):
    """Operations a byte, over the matmuls of one layer."""
    spec = SPECS["matmul"]
    calls = spec.in_model(model().transformer.config, rows)
    moved = sum(4 * spec.floats(**sizes) + weight_bytes * sizes["inputs"] * sizes["outputs"] for sizes in calls)
    return sum(spec.flops(**sizes) for sizes in calls) / moved


def tile():
    canvas = Canvas(305)
    canvas.title(300, 16, "a panel of weights: 64 outputs side by side")
    for k in range(5):
        for vector in range(4):
            canvas.fill(300 + 84 * vector, 28 + 18 * k, 80, 15, ORANGE if k == 2 else GREY, 1 if k == 2 else 0.25)
    canvas.text(640, 76, "row k: 4 loads", ORANGE)
    for t in range(6):
        canvas.text(70, 156 + 24 * t, f"token {t}", anchor="end")
        for k in range(5):
            canvas.fill(80 + 30 * k, 142 + 24 * t, 26, 20, GREEN if k == 2 else GREY, 1 if k == 2 else 0.25)
        canvas.arrow([(236, 152 + 24 * t), (292, 152 + 24 * t)], GREEN)
        for vector in range(4):
            canvas.box(300 + 84 * vector, 142 + 24 * t, 80, "16 sums", BLUE, height=20)
    for vector in range(4):
        canvas.arrow([(340 + 84 * vector, 118), (340 + 84 * vector, 138)], ORANGE)
    canvas.title(80, 130, "x")
    canvas.text(80, 300, "column k: 6 loads", GREEN)
    canvas.text(300, 300, "the tile: 24 registers, and 24 multiply-adds for each k", BLUE)
    return canvas


def stealing():
    canvas = Canvas(215)
    plans = {"Fixed halves": (range(6), range(6, 12)), "With stealing": ([*range(6), 9, 11], [6, 7, 8, 10])}
    for panel, (name, plan) in enumerate(plans.items()):
        top = 16 + 105 * panel
        canvas.title(10, top, name)
        for thread, jobs in enumerate(plan):
            width = 50 * (thread + 1)
            canvas.text(10, top + 29 + 32 * thread, ["thread 0", "thread 1, slowed"][thread])
            for turn, job in enumerate(jobs):
                canvas.box(130 + width * turn, top + 12 + 32 * thread, width - 3, str(job), BLUE if job < 6 else ORANGE)
    canvas.arrow([(620, 200), (725, 200)])
    canvas.text(612, 204, "time", anchor="end")
    return canvas


def fusion():
    canvas = Canvas(260)
    for left, name in (20, "Op by op: all the scores exist at once"), (400, "Fused: six queries at a time"):
        canvas.title(left, 16, name)
    for t in range(24):
        canvas.fill(20, 30 + 8 * t, 12 * (t + 1), 7, ORANGE)
        canvas.fill(20 + 12 * (t + 1), 30 + 8 * t, 12 * (23 - t), 7, ORANGE, 0.3)
        is_current = 12 <= t < 18
        canvas.fill(400, 30 + 8 * t, 12 * (t // 6 + 1) * 6, 7, BLUE if is_current else GREY, 1 if is_current else 0.2)
    canvas.text(20, 245, "Even the masked half is computed and stored.", ORANGE)
    canvas.text(400, 245, "Only the blue band exists at any one time.", BLUE)
    return canvas


def quantisation():
    w = open_repository(DEFAULT_MODEL).retrieve_tensors()["model.layers.10.mlp.up_proj.weight"].astype(np.float32)
    canvas = Canvas(330)
    canvas.title(10, 16, "One real group of 32 weights, rounded to 15 levels")
    group = w[0, :32]
    step = np.abs(group).max() / 7
    up = axis(-7, 7, 300, 36)
    for level in range(-7, 8):
        canvas.line([(40, up(level)), (400, up(level))], stroke_opacity=0.3)
        canvas.text(32, up(level) + 4, level, anchor="end")
    for i, steps in enumerate(group / step):
        x = 48 + 11 * i
        canvas.line([(x, up(steps)), (x, up(np.rint(steps)))], ORANGE, 3)
        canvas.dot(x, up(steps), BLUE, 3)
    canvas.text(40, 324, "a weight, in steps", BLUE)
    canvas.text(190, 324, "its error", ORANGE)

    canvas.title(460, 16, "The error over that whole matrix")
    across, up = axis(3, 8, 500, 740), log_axis(0.1, 100, 280, 36)
    canvas.grid(across, range(3, 9), up, [0.1, 1, 10, 100])
    canvas.text(620, 320, "bits an integer; error in % of the weights", anchor="middle")
    for size, colour, name, y in (w.shape[1], ORANGE, "a step a row", 60), (32, BLUE, "a step for each 32", 78):
        groups = w.reshape(-1, size)
        points = []
        for bits in range(3, 9):
            steps = np.abs(groups).max(axis=1, keepdims=True) / (2 ** (bits - 1) - 1)
            points.append((across(bits), up(100 * (np.rint(groups / steps) * steps - groups).std() / w.std())))
        canvas.line(points, colour, 2.5)
        canvas.text(736, y, name, colour, "end")
    return canvas


def outliers():
    name = "model.layers.10.self_attn.q_proj.weight"
    w = open_repository(DEFAULT_MODEL).retrieve_tensors()[name].astype(np.float32)
    seen = []

    def note(place, matmul, args):
        if (place.layer, place.weights) == (10, "qkv_proj"):
            seen.append(args[0])
        return matmul(*args)

    with_hook(model(), note, ["matmul"]).transformer.logits(model().encode(TEXT)[:256])
    inputs = column_sizes(np.vstack(seen))
    start = (inputs * column_sizes(w)).argmax() // 32 * 32
    columns = slice(start, start + 32)
    scaled = (w * column_scales(column_sizes(w), inputs))[:, columns]
    group = scaled[np.abs(scaled[:, inputs[columns].argmax()]).argmax()]  # the row that leans most on the outlier

    canvas = Canvas(290)
    canvas.title(10, 16, "The inputs of 32 real columns")
    for i, size in enumerate(inputs[columns] / inputs[columns].max() * 220):
        canvas.fill(12 + 7 * i, 260 - size, 5, size, GREEN)
    canvas.text(10, 282, f"the outlier is {inputs[columns].max() / np.median(inputs[columns]):.0f} times the median")
    up = axis(-np.abs(group).max(), np.abs(group).max(), 260, 40)
    for left, title, weights in (266, "Its worst row, scaled", group), (522, "The same, rotated", rotate(group)):
        canvas.title(left, 16, title)
        step = weights[np.abs(weights).argmax()] / -8
        for level in range(-8, 8):
            canvas.line([(left, up(level * step)), (left + 228, up(level * step))], stroke_opacity=0.3)
        for i, weight in enumerate(weights):
            canvas.dot(left + 5 + 7 * i, up(weight), BLUE, 3)
        canvas.text(left, 282, f"16 levels, a step of {abs(step):.3f}")
    return canvas


def pages():
    """Three real requests, as the cache holds them."""
    rules = model().encode("Answer briefly. " * 50)[:128]
    prompts = {"A": rules + [100] * 20, "B": rules + [200] * 90, "C": rules[:64] + [300] * 40}
    model().engine.cache.clear()
    requests = {name: model().submit(prompt, max_tokens=8, ignore_eos=True) for name, prompt in prompts.items()}
    while not all(request.tokens for request in requests.values()):
        model().step()
    canvas = Canvas(250)
    canvas.title(10, 16, "Page tables")
    held = {}
    for row, (name, request) in enumerate(requests.items()):
        canvas.text(10, 46 + 32 * row, f"{name}: {request.page_table.length} tokens")
        for column, page in enumerate(request.page_table.pages):
            held.setdefault(page, []).append(name)
            colour = BLUE if page.ref_count > 1 else ORANGE
            canvas.box(120 + 100 * column, 28 + 32 * row, 92, f"page {list(held).index(page)}", colour)
    canvas.title(10, 156, "The pool")
    for place, (page, names) in enumerate(held.items()):
        x = 120 + 104 * place
        colour = BLUE if len(names) > 1 else ORANGE
        canvas.code(x + 48, 156, f"page {place}", colour, "middle")
        canvas.box(x, 166, 96, colour=colour)
        canvas.fill(x, 166, 1.5 * len(page.tokens), 26, colour, 0.8)
        canvas.text(x + 48, 210, f"{len(page.tokens)} of 64", anchor="middle")
        canvas.text(x + 48, 230, ", ".join(names), colour, "middle")
    for request in requests.values():
        request.cancel()
    model().step()
    return canvas


def drafting():
    transformer = model().transformer
    prompt = "Ann takes the night train to Oslo at ten. Ben takes the night train to Rome at six. Eve takes"
    model().generate(prompt, max_tokens=1)
    canvas = Canvas(235)
    request = model().submit(prompt, max_tokens=20)
    spy = patch.object(transformer, "forward", wraps=transformer.forward)
    with patch.object(model().engine, "drafter", Lookup()), spy as forward:
        canvas.text(10, 16, prompt)
        for row in range(5):
            before = len(request.tokens)
            model().step()
            last, *guesses = map(spelling, forward.call_args.args[0].chunks[0].tokens)
            *kept, new = map(spelling, request.tokens[before:])
            y = 32 + 34 * row
            canvas.text(10, y + 18, f"pass {row + 1}")
            x = canvas.boxes(70, y, [last], GREY)
            x = canvas.boxes(x, y, kept, GREEN)
            canvas.boxes(x, y, guesses[len(kept) :], ORANGE)
            canvas.boxes(620, y, [new], BLUE)
    request.cancel()
    for x, colour, name in (70, GREY, "the last token"), (200, GREEN, "right guesses"), (330, ORANGE, "void guesses"):
        canvas.title(x, 225, name, colour)
    canvas.title(620, 225, "the model's own", BLUE)
    return canvas


PICTURES = [roofline, tile, stealing, fusion, quantisation, outliers, pages, drafting]
