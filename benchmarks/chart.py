"""The speed-ups over the peers, as one SVG on a logarithmic axis."""

import math
from html import escape

_LEFT, _DECADE, _ROW, _TOP = 400, 130, 30, 50


def _x(ratio):
    return round(_LEFT + _DECADE * math.log10(2 * ratio), 1)


def draw(duels):
    bottom = _TOP + _ROW * len(duels)
    marks = [
        '<text x="12" y="22" font-weight="bold">How many times faster ppdm is than each peer. '
        "A tick marks the goal; orange misses it.</text>"
    ]
    for ratio in 1, 2, 10, 100:
        marks += [
            f'<path d="M{_x(ratio)} {_TOP - 8}V{bottom}" stroke="#ccc"/>',
            f'<text x="{_x(ratio)}" y="{bottom + 16}" text-anchor="middle">{ratio}x</text>',
        ]
    for index, duel in enumerate(duels):
        y, colour = _TOP + _ROW * index + 10, "#2b6cb0" if duel.ratio >= duel.goal else "#dd6b20"
        label = escape(f"{duel.job.replace('`', '')} / {duel.peer}")
        end = max(_x(duel.ratio), _x(duel.goal)) + 6
        marks += [
            f'<text x="{_LEFT + 20}" y="{y + 4}" text-anchor="end">{label}</text>',
            f'<path d="M{_x(1)} {y}H{_x(duel.ratio)}" stroke="{colour}" stroke-width="16"/>',
            f'<path d="M{_x(duel.goal)} {y - 11}v22" stroke="#000" stroke-width="2"/>',
            f'<text x="{end}" y="{y + 4}">{duel.ratio:.1f}x</text>',
        ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {bottom + 28}" '
            'font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *marks,
            "</svg>\n",
        ]
    )
