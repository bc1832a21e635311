"""Draws score against trials as SVG."""

from html import escape
from math import floor, log

WIDTH, HEIGHT = 720, 380
LEFT, RIGHT, TOP, BOTTOM = 70, 500, 40, 325

# Okabe and Ito's colours, which readers with any colour vision tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#777777")


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def render(lines: dict[str, dict[int, float]], budgets: tuple[int, ...]) -> str:
    """Each line has a score for some of the budgets. The first line is drawn boldest."""
    lowest = floor(20 * min(min(line.values()) for line in lines.values()))

    def x(trials: int) -> float:
        return LEFT + (RIGHT - LEFT) * log(trials / budgets[0], budgets[-1] / budgets[0])

    def y(score: float) -> float:
        return TOP + (BOTTOM - TOP) * (1 - score) / (1 - lowest / 20)

    parts = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        text(LEFT - 45, 20, "Speed of the best config found, as a share of the best there is"),
        text((LEFT + RIGHT) / 2, BOTTOM + 42, "trials", "middle"),
        *(text(x(trials), BOTTOM + 22, str(trials), "middle") for trials in budgets),
    ]
    for score in (step / 20 for step in range(lowest, 21)):
        parts.append(f'<path d="M{LEFT} {y(score):.1f}H{RIGHT}" stroke="#dddddd"/>')
        parts.append(text(LEFT - 12, y(score) + 4, f"{score:.2f}", "end"))
    for place, ((name, line), colour) in enumerate(zip(lines.items(), COLOURS, strict=True)):
        stroke = f'fill="none" stroke="{colour}" stroke-width="{1.5 if place else 3}"'
        points = [(f"{x(trials):.1f}", f"{y(score):.1f}") for trials, score in line.items()]
        parts.append(f'<polyline points="{" ".join(map(",".join, points))}" {stroke}/>')
        parts.extend(f'<circle cx="{cx}" cy="{cy}" r="3.5" fill="{colour}"/>' for cx, cy in points)
        row = TOP + 10 + 24 * place
        parts.append(f'<path d="M{RIGHT + 25} {row}h24" {stroke}/>')
        parts.append(text(RIGHT + 56, row + 4, name))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" '
        'font-family="sans-serif" font-size="13" fill="#222222">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
