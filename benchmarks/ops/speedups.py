"""Draws each case's speed beside the fixed launch through stock Triton, as SVG."""

from html import escape
from math import log2
from statistics import median

LEFT, PANEL, GAP, TOP, ROW = 250, 300, 30, 78, 15
SLOWEST, FASTEST = 0.25, 4

# Okabe and Ito's colours, which readers with any colour vision tell apart.
MARKS = {
    "torch": ("PyTorch's op", 'r="2.5" fill="#d55e00"'),
    "fixed": ("fixed, our launcher", 'r="5" fill="none" stroke="#009e73"'),
    "tuned": ("tuned", 'r="3.5" fill="#0072b2"'),
}
PANELS = {"eager": "Eager, wall time", "graph": "CUDA graph, device time"}


def text(x, y, words, anchor="start"):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def panel(cases, clock, left, bottom):
    def x(speedup):
        within = log2(min(max(speedup, SLOWEST), FASTEST) / SLOWEST)
        return left + PANEL * within / log2(FASTEST / SLOWEST)

    yield text(left + PANEL / 2, TOP - 28, PANELS[clock], "middle")
    for speedup in (SLOWEST, 0.5, 1, 2, FASTEST):
        colour = "#555555" if speedup == 1 else "#dddddd"
        yield f'<path d="M{x(speedup):.0f} {TOP - 8}V{bottom}" stroke="{colour}"/>'
        yield text(x(speedup), TOP - 12, f"{speedup:g}x", "middle")
    for row, case in enumerate(cases.values()):
        times = {name: median(each) for name, each in case[clock]["microseconds"].items()}
        for column, (_, style) in MARKS.items():
            place = x(times["stock"] / times[column])
            yield f'<circle cx="{place:.1f}" cy="{TOP + row * ROW}" {style}/>'


def render(summary):
    cases = summary["cases"]
    width, bottom = LEFT + 2 * (PANEL + GAP), TOP + ROW * len(cases)
    title = f"Speed beside the fixed launch through stock Triton, on an {summary['device']}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 40}" '
        'font-family="sans-serif" font-size="12" fill="#222222">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 20, f"{title}. Marks at an edge may lie beyond it."),
    ]
    for row, name in enumerate(cases):
        y = TOP + row * ROW
        if row % 2:
            parts.append(f'<path d="M0 {y}H{width}" stroke="#f4f4f4" stroke-width="{ROW}"/>')
        parts.append(text(LEFT - 14, y + 4, name.replace(":", ", "), "end"))
    for place, clock in enumerate(PANELS):
        parts += panel(cases, clock, LEFT + place * (PANEL + GAP), bottom)
    for place, (label, style) in enumerate(MARKS.values()):
        parts.append(f'<circle cx="{LEFT + 170 * place}" cy="{bottom + 20}" {style}/>')
        parts.append(text(LEFT + 170 * place + 12, bottom + 24, label))
    return "\n".join([*parts, "</svg>\n"])
