"""Draws groups of bars as SVG."""

from html import escape

import attrs

from .report import figure

WIDTH, BARS_FROM, LONGEST_BAR, ROW = 760, 290, 410, 17
OURS, THEIRS = "#0b6bcb", "#a3adb8"


@attrs.frozen
class Chart:
    """Each group has its own linear scale, and its first bar is ours."""

    title: str
    groups: dict[str, dict[str, float]]

    def svg(self):
        shapes = [_text(16, 26, self.title, 'font-size="15" font-weight="bold"')]
        y = 46
        for group, bars in self.groups.items():
            scale = LONGEST_BAR / max(bars.values())
            shapes.append(_text(16, y + 11, group, 'font-weight="bold"'))
            for place, (name, value) in enumerate(bars.items()):
                length = value * scale
                shapes += [
                    _text(BARS_FROM - 8, y + 11, name, 'text-anchor="end"'),
                    f'<rect x="{BARS_FROM}" y="{y}" width="{length:.1f}" height="13" '
                    f'fill="{THEIRS if place else OURS}"/>',
                    _text(BARS_FROM + length + 6, y + 11, figure(value)),
                ]
                y += ROW
            y += ROW
        opening = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" role="img" '
            f'viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="12" fill="#1f2328">'
        )
        background = f'<rect width="{WIDTH}" height="{y}" fill="white"/>'
        title = f"<title>{escape(self.title)}</title>"
        return "\n".join([opening, title, background, *shapes, "</svg>\n"])


def _text(x, y, words, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(words)}</text>'
