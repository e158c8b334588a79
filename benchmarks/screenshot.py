"""Make docs/viewer.webp, the README's picture of the viewer: python -m benchmarks.screenshot"""

from pathlib import Path

import pyvips

from benchmarks.viewer import settle, viewer

ROOT = Path(__file__).resolve().parents[1]

if __name__ == "__main__":
    with viewer(ROOT / "examples" / "noisy.jpg", (1008, 640)) as (page, _):
        page.keyboard.press("1")
        settle(page)
        page.mouse.move(300, 300)
        page.mouse.down()
        page.mouse.move(300, 350)
        page.mouse.up()
        settle(page)
        picture = pyvips.Image.new_from_buffer(page.screenshot(), "")
    # A high quality, or the encoder would denoise the "before" half.
    picture.webpsave(ROOT / "docs" / "viewer.webp", Q=92, smart_subsample=True)
