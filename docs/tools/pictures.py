"""Takes the manual's pictures: runs a page's examples, and photographs the report that they write.

python -m docs.tools.pictures                  # all that need no data
python -m docs.tools.pictures audit signal     # some of them
python -m docs.tools.pictures --lesions out/report.html --lines 2 18
"""

import argparse
import io
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from PIL import Image
from playwright.sync_api import sync_playwright

from docs.tools.examples import run_examples

DOCS = Path(__file__).parents[1]
MOST_BYTES = 100_000
MARGIN = 8


class Shot(NamedTuple):
    """The part of `file` from the top of one element to the bottom of another, at `#opened`."""

    page: str
    file: str
    first: str = ""
    last: str = ""
    opened: str = ""
    width: int = 900


SHOTS = {
    "credit": Shot("tutorial.md", "report.html", "header", "#page"),
    "form": Shot("tutorial.md", "report.html", "#calculator", "#calculator"),
    "digits": Shot("how-to/images.md", "digits.html", ".group", ".group >> nth=1"),
    "signal": Shot("how-to/signals.md", "page.html", "#rule-0", "#rule-0", opened="rule-0"),
    "audit": Shot("how-to/audit.md", "audit.html", "[data-test=cue]", "[data-test=cue]"),
    "traced": Shot("how-to/units.md", "traced.png"),
}
LESIONS = Shot("", "", "header", ".group", width=1000)


def photograph(file: Path, shot: Shot, lines: Sequence[int] = ()) -> Image.Image:
    """Given `lines`, the page keeps only the boxes that start with one of those."""
    if file.suffix == ".png":
        return Image.open(file).convert("RGB")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": shot.width, "height": 3000})
        tab.goto(f"{file.resolve().as_uri()}#{shot.opened}")
        if lines:
            kept = ", ".join(f"#box-{line}" for line in lines)
            tab.add_style_tag(content=f".box:not({kept}) {{ display: none !important }}")
        tab.evaluate("scrollTo({top: 0, behavior: 'instant'})")  # Boxes are relative to the window.
        first, last = (tab.locator(part).first.bounding_box() for part in (shot.first, shot.last))
        top, bottom = max(first["y"] - MARGIN, 0), last["y"] + last["height"] + MARGIN
        clip = {"x": 0, "y": top, "width": shot.width, "height": bottom - top}
        return Image.open(io.BytesIO(tab.screenshot(clip=clip, full_page=True))).convert("RGB")


def save(picture: Image.Image, name: str) -> None:
    path = DOCS / "pictures" / name
    if path.suffix == ".png":
        picture.quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)
    else:
        for quality in range(85, 30, -5):
            picture.save(path, quality=quality, optimize=True)
            if path.stat().st_size <= MOST_BYTES:
                break
    if path.stat().st_size > MOST_BYTES:
        raise SystemExit(f"{path} is over {MOST_BYTES:,} bytes. Photograph a smaller part.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(SHOTS)}")
    parser.add_argument("--lesions", type=Path, help="the report of examples/skin_resnet.py")
    parser.add_argument("--lines", type=int, nargs="+", default=(), help="of it, to show")
    given = parser.parse_args()
    if unknown := set(given.names) - set(SHOTS):
        parser.error(f"there is no picture {unknown.pop()!r}")
    if given.lesions:
        save(photograph(given.lesions, LESIONS, given.lines), "lesions.jpg")
    with TemporaryDirectory() as work:
        for name in given.names or ([] if given.lesions else SHOTS):
            shot = SHOTS[name]
            folder = Path(work, shot.page)
            if not folder.exists():
                run_examples(DOCS / shot.page, folder)
            save(photograph(folder / shot.file, shot), f"{name}.png")


if __name__ == "__main__":
    main()
