"""Make docs/viewer.webp, the README's picture of the viewer: python benchmarks/screenshot.py"""

from pathlib import Path

import pyvips
from viewer import EXAMPLE, settle, viewer

if __name__ == "__main__":
    with viewer(EXAMPLE, (1008, 640)) as (page, _):
        page.keyboard.press("1")
        settle(page)
        page.mouse.move(300, 300)
        page.mouse.down()
        page.mouse.move(300, 350)
        page.mouse.up()
        settle(page)
        picture = pyvips.Image.new_from_buffer(page.screenshot(), "")
    # A high quality, or the encoder would denoise the "before" half.
    picture.webpsave(Path(__file__).resolve().parents[1] / "docs" / "viewer.webp", Q=92, smart_subsample=True)
