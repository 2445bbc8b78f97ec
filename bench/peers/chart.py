"""The README's chart, as SVG: a bar for how many times faster we are than a peer."""

from html import escape
from math import ceil

from bench.peers.replies import WITHOUT_LOOPS
from bench.peers.results import Result, times
from bench.peers.rows import ROWS, title

LABELS, PANEL, GAP, LINE, TOP = 400, 250, 60, 15, 92  # pixels
FASTER, SLOWER, INK, FAINT = "#2b7bba", "#d9622b", "#1f2328", "#59636e"
LONGEST = 5  # a longer bar is cut here, so that the others stay readable; its figure is still written


def text(x: float, y: float, words: str, style: str = "", colour: str = INK) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}" {style}>{escape(words)}</text>'


def rule(x: float, top: float, bottom: float, colour: str) -> str:
    return f'<path d="M{x:.1f} {top}V{bottom}" stroke="{colour}"/>'


def bar(result: Result, left: float, y: int, scale: float) -> list[str]:
    length = min(result.ratio, LONGEST) * scale
    colour = FASTER if result.ratio >= 1 else SLOWER
    return [
        f'<rect x="{left}" y="{y - 9}" width="{length:.1f}" height="10" fill="{colour}"/>',
        text(left + length + 5, y, times(result.ratio)),
    ]


def label_lines(shown: list[Result]) -> tuple[list[str], dict[tuple[str, str, str], int]]:
    """The labels on the left, and the height of each (work, peer, precision)."""
    parts, heights, y = [], {}, TOP
    for work in dict.fromkeys(map(title, shown)):
        parts.append(text(12, y, work, 'font-weight="600"'))
        lines = dict.fromkeys((work, result.peer, result.precision) for result in shown if title(result) == work)
        for line in sorted(lines, key=lambda line: line[1].lower()):
            parts.append(text(LABELS - 8, y, f"{line[2]}, against {line[1]}", 'text-anchor="end"', FAINT))
            heights[line], y = y, y + LINE
        y += 9
    return parts, heights


def draw(results: list[Result], machine: str) -> str:
    """A panel for each model. Comparisons with other programs are drawn, won or lost."""
    shown = [r for r in results if ROWS[r.row].charted and r.against_a_program and r.part != WITHOUT_LOOPS]
    parts, heights = label_lines(shown)
    models = list(dict.fromkeys(result.model for result in shown))
    most = min(ceil(max([1, *(result.ratio for result in shown)])), LONGEST)
    scale, bottom = PANEL / most, max(heights.values(), default=TOP) + 8
    for panel, model in enumerate(models):
        left = LABELS + panel * (PANEL + GAP)
        parts.append(text(left, TOP - 22, model, 'font-weight="600"'))
        for step in range(most + 1):
            parts.append(rule(left + step * scale, TOP - 14, bottom, FAINT if step == 1 else "#e4e7eb"))
            parts.append(text(left + step * scale, bottom + 14, f"{step}x", 'text-anchor="middle"', FAINT))
        for result in (result for result in shown if result.model == model):
            parts += bar(result, left, heights[title(result), result.peer, result.precision], scale)
    heading = text(12, 24, "How many times faster metalchat_ref is", 'font-size="15" font-weight="600"')
    legend = text(12, 42, f"{machine}. Orange is a loss, and bars stop at {LONGEST}x.", colour=FAINT)
    size = f'width="{LABELS + max(len(models), 1) * (PANEL + GAP) + 10}" height="{bottom + 26}"'
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="Helvetica, Arial, sans-serif" font-size="12">'
    return "\n".join([frame, f'<rect {size} fill="white"/>', heading, legend, *parts, "</svg>\n"])
