"""Record a log of the current format, with what it answers: `python -m tests.formats.record`.

Run it once for each new format. A recording that has been released is never made again.
"""

import json
import shutil
import tempfile
from pathlib import Path

from orbitwell_common.log.port import FORMAT
from orbitwell_common.models.local import LocalEmbedder
from orbitwell_common.settings import Settings
from tests.continuity import test_fortnight as fortnight
from tests.continuity.world import embedded, world

READS = """memories?limit=500 memories?state=forgotten memories?state=merged turns?limit=500 settings candidates status
proposals?status=all journal/impressions journal/summaries journal/diaries portraits/user reminders?status=all dreams
darkroom views/hot-topics views/connections"""


def live(life):
    space = life.space
    fortnight.a_changed_job(life, ids := fortnight.first_days(life, model=True))
    fortnight.after_the_sleep(life, ids)
    outing = fortnight.a_dream_and_a_reminder(life, model=True)
    fortnight.a_new_window(life, model=True)
    cat, twin, trip, scrap = space.remember_all(
        [{"text": text} for text in ("猫はミケ", "猫の名前はミケ", "下周三要去杭州出差", "Scrap.")]
    )
    space.call("PATCH", f"memories/{cat}", text="猫の名前はこむぎ", favourite="She came first.")
    space.call("POST", f"memories/{cat}/comments", text="She is three.")
    for _ in range(2):
        space.call("POST", "memories/merge", ids=[cat, twin], keep=cat)
        space.call("POST", f"memories/{twin}/unmerge")
    space.call("POST", "memories/merge", ids=[cat, twin], keep=cat)
    space.recall("杭州", passive=False)
    space.call("POST", "feedback", query="who needs a sitter?", used=[cat, trip], wrong=outing[:1])
    space.call("DELETE", f"learning/{outing[0]}")
    space.call("DELETE", f"memories/{trip}")
    space.call("POST", f"memories/{trip}/restore")
    space.call("DELETE", f"memories/{space.remember('Hidden.')}")
    space.call("DELETE", f"memories/{scrap}", erase=True)
    space.call("DELETE", f"memories/{ids[fortnight.ALLERGY]}", erase=True)
    space.call("POST", "jobs/portraits")
    space.remember_all([{"text": f"Once more: {text}"} for text in fortnight.OUTING])
    space.call("POST", "dreams")
    space.call("POST", "candidates", text="My bike lock code is 4471.")
    space.call("PATCH", "portraits/user", locked=True)
    space.state()


if __name__ == "__main__":
    target, data = Path(__file__).parent / str(FORMAT), Path(tempfile.mkdtemp())
    with (
        world(embedded(data), LocalEmbedder(Settings(data=data)), "2026-03-02T20:00+09:00") as life,
        life.running(model=True),
    ):
        live(life)
        recorded = {
            "now": life.now.isoformat(),
            "token": life.http.post("/api/v1/tokens", json={"name": "recorded", "space": "default"}).json()["token"],
            "replies": {path: life.space.request("GET", path).raise_for_status().json() for path in READS.split()},
        }
    shutil.copytree(data / "log", target / "log")
    (target / "recorded.json").write_text(json.dumps(recorded, ensure_ascii=False) + "\n", encoding="utf-8")
