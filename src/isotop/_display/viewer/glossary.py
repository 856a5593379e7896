"""What the legend's phrases mean."""

import re

#: By a pattern that is found in the phrase.
_MEANINGS = {
    r"ages the canyon": "a faster rate is saved; rename that copy to undo it",
    r"^x[\d.]+ \d": "model seconds a second, and the land's age in model time",
    r"^age \d": "for how long this land has been recorded",
    r"droplets = ": "all the rain so far, and the CPU time that it stands for",
    r"^uplift = ": "a program's memory lifts a mesa at its own place, over hours",
    r"^rain = ": "CPU time falls round that place, and cuts gorges",
    r"^fitted to ": "this span alone, stretched or squeezed to make a canyon; nothing in it fades",
    r"^only '": "what --match has chosen; other programs are left out",
    r"CPU-[sh] in ": "the real CPU time, and how much time was recorded",
    r"^mesas = ": "the most that a program held at once lifts a mesa; the largest sets the scale",
    r"^gorges = ": "a program's CPU time falls as rain round its place, whenever it was used",
    r"^sediment = whose": "fans take the colour of the program whose rain runs over them",
    r"^sediment = ": "fans take the colour of the kind of program that rained",
    r"^lakes = ": "rain collects where the land cannot drain",
    r"^dust = ": "the machine is strained: processes wait for this much of the time; u tells who",
    r"^strata decorative": "the bands in the rock mean nothing; y dates them",
    r"^strata = ": "each band is a period, as thick as its CPU time; click one",
    r"^cut open": "the cut shows the sediment's layers, by whose rain laid them; X closes it",
    r"^subsides by creep": "what memory no longer holds up spreads out, and gorges silt up",
    r"^own rate: ": "the settings make these rise, sink and erode that many times as fast",
    r"^climate x": "how hard a droplet cuts: less on a busy machine, so that it keeps its land",
    r"^memory x": "how much a GiB lifts: scaled so that the mesas fit the block",
    r"^land \d+% estimated": "a new canyon starts as if today's work had gone on for a day",
    r"^land takes hours": "mesas and gorges take about 8 hours to form",
    r"of rain estimated": "CPU time of processes too brief to be seen, given to likely owners",
    r"unreadable process": "their CPU time and memory are missing from the land",
    r"processes are hidden": "/proc does not list them, so they are missing from the land",
    r"^last gap": "the last time that nothing was recorded, or the clock was set",
    r"^backlog": "droplets that are owed, and about to fall",
    r"^the land as it was": "the last land kept by the time shown; End returns",
    r"^following": "that process records; this one takes over if it ends",
    r"not saved|not filed": "isotop runs on and tries again; see isotop --status",
    r"history cannot be read": "what needs history is left out, and tried again soon",
    r"the saved canyon|damaged": "the file is set aside, and never overwritten",
    r"^machine id": "machines that share this home would share a canyon",
    r"million years": "how long the river has been cutting, in model time",
    r"^m [\d.]+, n ": "the stream-power law: cutting = K x area^m x slope^n",
    r"^discharge x": "a busier machine sends more water down the river",
    r"^bands = ": "the stripes are the model's own hard and soft rock",
    r"^uplift [\d.]": "the more memory is in use, the faster the plateau rises",
    r"^x drops": "a waterfall then travels up the river",
}
#: The phrases that only explain the picture, and that warn of nothing.
_EXPLANATION = re.compile(
    r"(?:uplift|rain|sediment|lakes|bands|mesas|gorges) = |strata decorative|(?:climate|memory) x"
    r"|age \d|[\d,]+ droplets = |m [\d.]+, n |x drops"
)


def without_explanations(legend: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(phrase for phrase in legend if not _EXPLANATION.match(phrase))


def meaning_of(phrase: str) -> str:
    return next((text for pattern, text in _MEANINGS.items() if re.search(pattern, phrase)), "")
