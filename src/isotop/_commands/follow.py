"""--digest --follow: prints each finding as it arises."""

import json
import math
import threading
import time

from isotop._base import files, progress
from isotop._base.errors import Unreadable
from isotop._base.signals import stop_on_signals
from isotop._commands import moments
from isotop._commands.options import Options
from isotop._insight.digest.news import News
from isotop._insight.history import HistoryReader
from isotop._insight.records import finding_of
from isotop._insight.selection import Selection
from isotop._record import tail_reading
from isotop._record.events import OOM
from isotop._record.location import Files, this_machine
from isotop._record.lock import Lock

#: Between two checks for kills, which cost little.
KILL_SECONDS = 4.0
#: Between two readings by all the rules: the least and the most. Within those it keeps to a cost.
RULE_SECONDS = (30.0, 110.0)
_SHARE_OF_A_CORE = 0.001


def follow(options: Options, history: HistoryReader, selection: Selection) -> None:
    record, matches = this_machine(options.system), selection.matcher()
    since = moments.span(options).since
    news = News(selection.naming, since if math.isfinite(since) else time.time())
    rules_due, last_sign, said = 0.0, None, ""
    with stop_on_signals(stopping := threading.Event()):
        while True:
            sign, only_kills = _sign_of_kills(record), time.monotonic() < rules_due
            trouble = "nothing is recording" * (Lock(record.lock).held_since() is None)
            try:
                if sign != last_sign or not only_kills:
                    began = time.process_time()
                    for each in news.read(history, only_kills):
                        if each.concerns(matches) or not selection.match:
                            as_json = finding_of(each, selection.naming)._asdict()
                            print(json.dumps(as_json) if options.json else each.text, flush=True)
                    last_sign = sign
                    if not only_kills:
                        wait = (time.process_time() - began) / _SHARE_OF_A_CORE
                        rules_due = time.monotonic() + min(
                            max(wait, RULE_SECONDS[0]), RULE_SECONDS[1]
                        )
            except Unreadable as error:
                trouble = str(error)
            if trouble and trouble != said:
                progress.say(f"{trouble}; still following")
            said = trouble
            if stopping.wait(KILL_SECONDS):
                return


def _sign_of_kills(record: Files) -> object:
    """It changes whenever a kill is recorded, and seldom otherwise."""
    return tail_reading.mentions(record.tail, OOM), files.identity(record.chronicle)
