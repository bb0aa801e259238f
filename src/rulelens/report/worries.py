"""The third question of a report, what should worry its reader: an audit in one sentence."""

from rulelens.audit.findings import Audit
from rulelens.rules.wording import plural

MOST_NAMED = 2


def worries(audit: Audit) -> str:
    found = []
    if cues := [cue.text for cue in audit.cues if cue.confirmed]:
        more = len(cues[MOST_NAMED:])
        named = "; ".join(cues[:MOST_NAMED]) + f"; and {more:,} more" * bool(more)
        found.append(f"what the model leans on ({named})")
    if audit.treated:
        found.append(f"{plural(len(audit.treated), 'group')} that it treats differently")
    if audit.weak_spots:
        found.append(f"{plural(len(audit.weak_spots), 'kind')} of case in which it is often wrong")
    if audit.contrary:
        found.append(f"{plural(len(audit.contrary), 'thing')} that it reads against the labels")
    *most, last = found or ["nothing among what it tried"]
    listed = f"{', '.join(most)}, and {last}" if most else last
    return f"An audit on {plural(audit.samples, 'sample')} found {listed}."
