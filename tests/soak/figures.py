"""What the seeds that passed have covered, as one line for each and as a sum."""

import json
from collections import Counter


def as_line(seed, setup, figures):
    parts = {"source": setup.source, "target": setup.target, "ledger": setup.ledger}
    faults = sum(count for (section, _), count in figures.items() if section == "faults")
    figures = figures + Counter({(f"faults by {role}", part.__name__): faults for role, part in parts.items()})
    return json.dumps({"seed": seed, "figures": [[*name, count] for name, count in figures.items()]})


def summary(lines):
    sections = {}
    for line in lines:
        for section, name, count in json.loads(line)["figures"]:
            sections.setdefault(section, Counter())[name] += count
    text = [f"Seeds that passed: {sorted(json.loads(line)['seed'] for line in lines)}"]
    for section, counts in sorted(sections.items()):
        text += ["", section.capitalize() + (f": {counts.total():,}" if section.startswith(("fault", "burst")) else "")]
        text += [f"{count:9,}  {name}" for name, count in counts.most_common()]
    return "\n".join(text)
