"""`make picture`: records a real `replace` on a terminal, as the README's picture."""

import re
import shlex
from xml.sax.saxutils import escape

from tests.cluster.desk import fresh_desk
from tests.lab.shell import PROJECT, run

COLUMNS, LINE_HEIGHT, CHARACTER_WIDTH = 80, 17, 7.9
COLOURS = {"1;31": "#ff7b72", "33": "#e3b341", "32": "#7ee787"}
COMMAND = "kubectl etcd replace cp1 --with cp4"


def record():
    with fresh_desk() as desk:
        desk.make_leader("cp1")
        typed = f"stty cols {COLUMNS}; {COMMAND} {shlex.join(map(str, desk.ssh))}"
        argv = desk.lab.desk_command("script", "-qefc", typed, "/dev/null", plugin=desk.plugin)
        text = run(*argv, stdin="y\n", env={"SHELL": "/bin/sh", "TERM": "xterm"}).stdout
    # The answer was typed ahead, and so was echoed before the question.
    return f"$ {COMMAND}\n" + text.removeprefix("y\n").replace("[y/N] ", "[y/N] y\n")


def as_svg(text):
    def painted(found):
        return f'<tspan fill="{COLOURS[found[1]]}">{found[2]}</tspan>'

    lines = [re.sub(r"\x1b\[([\d;]+)m(.*?)\x1b\[0m", painted, escape(x)) for x in text.splitlines()]
    width, height = round(COLUMNS * CHARACTER_WIDTH) + 32, LINE_HEIGHT * len(lines) + 28
    rows = (
        f'<text x="16" y="{10 + LINE_HEIGHT * number}" xml:space="preserve">{line}</text>\n'
        for number, line in enumerate(lines, 1)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="ui-monospace, Menlo, DejaVu Sans Mono, monospace" font-size="13" '
        f'fill="#e6edf3">\n<rect width="100%" height="100%" rx="8" fill="#0d1117"/>\n'
        f"{''.join(rows)}</svg>\n"
    )


if __name__ == "__main__":
    (PROJECT / "docs/replace.svg").write_text(as_svg(record()))
