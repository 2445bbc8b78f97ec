"""The GGUF files that llama.cpp and its fork read. llama.cpp's own programs make them, once."""

import sys
from pathlib import Path

from bench.peers import spec_bench
from bench.peers.checkpoint import Checkpoint, cached
from bench.peers.process import Unmeasured, find_program, run

TYPES = {"q8": "Q8_0", "q4": "Q4_0", "f32": "F32"}
CALIBRATED = ("IQ4_NL", "Q4_K_M")  # made with an importance matrix


def convert(model: Checkpoint, precision: str, folder: Path | None, data: Path | None = None) -> Path:
    """`folder` holds llama.cpp's programs, and `data` the text for an importance matrix."""

    def from_checkpoint(out: Path) -> None:
        programs = Path(find_program("llama-server", folder)).resolve().parent
        scripts = [place / "convert_hf_to_gguf.py" for place in (programs, *programs.parents)]
        if not (script := next(filter(Path.exists, scripts), None)):
            raise Unmeasured("absent: convert_hf_to_gguf.py is neither beside llama.cpp's programs nor above them")
        run(sys.executable, script, model.folder, "--outtype", precision, "--outfile", out)

    def measure_importance(out: Path) -> None:
        """On 4,096 tokens of the questions that are never timed, and never on the text that measures quality."""
        assert data
        questions = spec_bench.read(data, 3, timed=False)
        text = out.with_suffix(".txt")
        text.write_text("\n\n".join(question.text for question in questions), encoding="utf-8")
        work = ["-f", text, "-c", 512, "--chunks", 8, "--no-ppl"]
        run(find_program("llama-imatrix", folder), "-m", convert(model, model.dtype, folder), *work, "-o", out)

    def quantise(out: Path) -> None:
        command: list[object] = [find_program("llama-quantize", folder)]
        if precision in CALIBRATED:
            command += ["--imatrix", cached(model.cache / "importance.gguf", measure_importance)]
        run(*command, convert(model, model.dtype, folder), out, TYPES.get(precision, precision))

    return cached(model.cache / f"{precision}.gguf", from_checkpoint if precision == model.dtype else quantise)
