"""A little SVG. There is no background, so every colour is a middle tone that shows on both white and black."""

from functools import cache
from html import escape
from math import atan2, cos, log, sin

from metalchat_ref import DEFAULT_MODEL, load

GREY, BLUE, ORANGE, GREEN = "#757d87", "#2f7ceb", "#cc6410", "#22904c"
WIDTH = 760
LETTER = 7.9  # the width of a monospaced letter


@cache
def model():
    return load(DEFAULT_MODEL, draft=False)


def spelling(token):
    return model().tokenizer.decode([token]).replace(" ", "·").replace("\n", "\\n").replace("\t", "\\t")


def axis(low, high, start, end, scale=float):
    """The function from a value to its place on the page."""
    return lambda value: start + (end - start) * (scale(value) - scale(low)) / (scale(high) - scale(low))


def log_axis(low, high, start, end):
    return axis(low, high, start, end, log)


class Canvas:
    def __init__(self, height):
        self.height = height
        self.elements = []

    def add(self, tag, text="", **attributes):
        values = {name: round(float(x), 2) if not isinstance(x, str) else x for name, x in attributes.items()}
        written = " ".join(f'{name.replace("_", "-")}="{value}"'.replace('.0"', '"') for name, value in values.items())
        self.elements.append(f"<{tag} {written}>{escape(text)}</{tag}>" if text else f"<{tag} {written}/>")

    def text(self, x, y, text, colour=GREY, anchor="start", **style):
        self.add("text", str(text), x=x, y=y, fill=colour, text_anchor=anchor, **style)

    def title(self, x, y, text, colour=GREY):
        self.text(x, y, text, colour, font_weight="bold")

    def code(self, x, y, text, colour=GREY, anchor="start"):
        self.text(x, y, text, colour, anchor, font_family="DejaVu Sans Mono, Menlo, Consolas, monospace")

    def fill(self, x, y, width, height, colour, strength=1):
        self.add("rect", x=x, y=y, width=width, height=height, fill=colour, fill_opacity=strength)

    def box(self, x, y, width, label="", colour=GREY, height=26):
        self.add("rect", x=x, y=y, width=width, height=height, rx=4, fill=colour, fill_opacity=0.08, stroke=colour)
        if label:
            self.code(x + width / 2, y + height / 2 + 4.5, label, colour, "middle")

    def boxes(self, x, y, labels, colour):
        """A row of boxes that fit their labels. Returns where it ends."""
        for label in labels:
            width = LETTER * len(label) + 10
            self.box(x, y, width, label, colour)
            x += width + 3
        return x

    def line(self, points, colour=GREY, width=1.2, **style):
        places = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.add("polyline", points=places, fill="none", stroke=colour, stroke_width=width, **style)

    def arrow(self, points, colour=GREY, width=1.5):
        (x0, y0), (x, y) = points[-2:]
        angle = atan2(y - y0, x - x0)
        left, right = ((x - 7 * cos(angle + turn), y - 7 * sin(angle + turn)) for turn in (0.5, -0.5))
        self.line(points, colour, width)
        self.line([left, (x, y), right], colour, width)

    def dot(self, x, y, colour, radius=4):
        self.add("circle", cx=x, cy=y, r=radius, fill=colour)

    def grid(self, across, xs, up, ys):
        """Faint lines and their labels, at the values `xs` and `ys` of two axes."""
        for x in xs:
            self.line([(across(x), up(ys[0])), (across(x), up(ys[-1]))], stroke_opacity=0.25)
            self.text(across(x), up(ys[0]) + 18, f"{x:,g}", anchor="middle")
        for y in ys:
            self.line([(across(xs[0]), up(y)), (across(xs[-1]), up(y))], stroke_opacity=0.25)
            self.text(across(xs[0]) - 6, up(y) + 4, f"{y:,g}", anchor="end")

    def bars(self, x, y, rows, length):
        """Rows of (label, value from 0 to 1, colour, note), with the labels to the left of x."""
        for i, (label, value, colour, note) in enumerate(rows):
            self.code(x - 8, y + 22 * i + 12, label, colour, "end")
            self.fill(x, y + 22 * i, max(value * length, 1), 15, colour)
            self.text(x + value * length + 6, y + 22 * i + 12, note, colour)

    def svg(self):
        size = f'width="{WIDTH}" height="{self.height}" viewBox="0 0 {WIDTH} {self.height}"'
        font = 'font-family="Helvetica, Arial, DejaVu Sans, sans-serif" font-size="13"'
        return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *self.elements, "</svg>\n"])
