"""The field's map at size: the server's time to make it, and Chromium's to draw a frame of it.

Run it as `python -m benchmarks.field_map`. The memories are synthetic, and a scripted embedder gives their vectors.
"""

import argparse
import random
import statistics
import tempfile
import time
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import Page

from benchmarks.browser import chromium
from benchmarks.instance import Instance, Space
from benchmarks.provider import provider
from benchmarks.retrieval import Figures

_TOPICS, _SUBTOPICS, _SIZE = 14, 12, 384
_FRAMES = 60

# Each frame seeks, moves the camera and paints. Reading a pixel back makes the canvas finish its drawing.
_PREPARE = """async (zoom) => {
  const from = (name) => import(new URL(name, document.querySelector("script[src$='field.js']").src));
  const [{ call }, { Camera }, { Painter }, { Scene }] = await Promise.all(
    ["api.js", "camera.js", "painter.js", "scene.js"].map(from));
  const canvas = document.querySelector("canvas").cloneNode();
  document.querySelector("canvas").replaceWith(canvas);
  const [scene, camera] = [new Scene(await call("GET", "map")), new Camera()];
  const painter = new Painter(canvas, camera), { context } = painter;
  Object.assign(camera, zoom > 1 && { x: scene.x[0], y: scene.y[0], zoom });
  const paths = () => {
    context.fillRect(0, 0, canvas.width, canvas.height);
    for (let point = 0; point < scene.count; point++) {
      context.beginPath();
      context.arc(painter.left(scene.x[point]), painter.top(scene.y[point]), painter.size(scene, point), 0, 7);
      context.fill();
    }
  };
  window.draw = async (byPaths, count) => {
    const times = [];
    for (let frame = 0; frame < count; frame++) {
      await new Promise(requestAnimationFrame);
      const start = performance.now();
      scene.seek(scene.lastStep - (frame % 5));
      camera.pan(frame % 2 ? 9 : -9, 0);
      byPaths ? paths() : painter.paint(scene);
      context.getImageData(0, 0, 1, 1);
      times.push(performance.now() - start);
    }
    return times;
  };
  await draw(false, 10);
}"""


def _vector(text: str) -> list[float]:
    """A text is near those that start with the same word, and nearer those that share the second too."""
    words = text.split()
    seeds = (zlib.crc32(part.encode()) for part in (words[0], " ".join(words[:2]), text))
    return list(
        np.sum([np.random.default_rng(seed).standard_normal(_SIZE) for seed in seeds], axis=0).round(2).tolist()
    )


def _embed(_path: str, _headers: object, body: dict[str, Any]) -> tuple[int, object]:
    return 200, {"data": [{"index": n, "embedding": _vector(text)} for n, text in enumerate(body["input"])]}


def fill(space: Space, count: int) -> None:
    """One in 30 memories is related to a like one, and one in 100 is confirmed as the answer to a query."""
    chance = random.Random(0)
    subjects = [f"topic{chance.randrange(_TOPICS)} part{chance.randrange(_SUBTOPICS)}" for _ in range(count)]
    ids = space.remember_all(
        [{"text": f"{each} note {n}", "tags": each.split()[:1]} for n, each in enumerate(subjects)]
    )
    alike = [id for _, id in sorted(zip(subjects, ids, strict=True))]
    for place in range(1, count, 30):
        space.call("POST", f"memories/{alike[place]}/relations", target=alike[place - 1])
    for id in chance.choices(ids[: 1 + count // 300], k=count // 100):
        space.call("POST", "feedback", query=f"{chance.choice(subjects)} question", used=[id])
    space.state()


def frame_figures(page: Page, zoom: int, case: str) -> Figures:
    """The processor time is that of the page's thread, which other work on the machine hardly changes."""
    page.evaluate(_PREPARE, zoom)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy() -> float:
        return float(
            {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}["TaskDuration"]
        )

    start, times, own = busy(), page.evaluate(f"draw(false, {_FRAMES})"), busy()
    page.evaluate(f"draw(true, {_FRAMES // 10})")
    return {
        f"ms a frame, median; {case}": statistics.median(times),
        f"ms a frame, 95th percentile; {case}": statistics.quantiles(times, n=20)[-1],
        f"ms of processor a frame; {case}": 1000 * (own - start) / _FRAMES,
        f"times as cheap as a canvas path for each point; {case}": 10 * (busy() - own) / (own - start),
    }


def measure(instance: Instance, count: int, screenshot: Path | None = None) -> Figures:
    fill(space := instance.space("map"), count)
    figures = {}
    for name in ("the first map", "the next map"):
        start, reply = time.perf_counter(), space.request("GET", "map").raise_for_status()
        figures[f"seconds to make {name}"] = time.perf_counter() - start
    figures |= {"points": len(reply.json()["points"]["id"]), "MB in a map": len(reply.content) / 1e6}
    with chromium() as browser:
        for density in (1, 2):
            page = browser.new_page(viewport={"width": 1440, "height": 900}, device_scale_factor=density)
            page.goto(instance.http.post("/auth/link").json()["url"].replace("#", "field?space=map#"))
            page.locator("#field input:enabled").wait_for(timeout=120_000)
            if screenshot and density == 1:
                page.screenshot(path=screenshot)
            for zoom in (1, 6):
                figures |= frame_figures(page, zoom, f"pixel ratio {density}, zoom {zoom}")
            page.close()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=30_000)
    parser.add_argument("--topology", choices=["serve", "up"], default="serve")
    parser.add_argument("--screenshot", type=Path, metavar="FILE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, provider(_embed) as url:
        settings = {"embedder": "synthetic", "embedder_url": url}
        with Instance(Path(scratch) / "data", options.topology, settings) as instance:
            for name, figure in measure(instance, options.memories, options.screenshot).items():
                print(f"  {figure:9.2f}  {name}")


if __name__ == "__main__":
    main()
