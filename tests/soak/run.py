"""One seed of the soak: rounds of faults, each followed by a comparison with the model."""

import time
from collections import Counter
from random import Random

from tests.soak import checks
from tests.soak.faults import BACK_UP, FAULTS, KILL, KILL_ALL, LOSE_LEDGER, RESTORE, Strike
from tests.soak.moments import aimed, moments_of
from tests.soak.person import Person
from tests.soak.processes import PATIENCE
from tests.soak.rig import Rig
from tests.soak.setups import RELEASED_FEEDS

ROUND = 70


class Soak:
    """`figures` counts what happened, by section and name. Any method raises AssertionError if forebay went wrong."""

    def __init__(self, servers, folder, setup, seed, patience=PATIENCE):
        self.rig, self.figures = Rig(servers, folder, setup, Random(seed)), Counter()
        self._random, self._person, self._patience = self.rig.random, Person(self.rig), patience
        self.feeds = [kind(self.rig.source, self._random) for kind in setup.feeds]
        self.faults = [fault for fault in FAULTS if fault.role in (None, *self.rig.proxies)]

    def run(self, count, version, released=None):
        with self.rig:
            if released:
                self._run_the_release(released)
            self.rig.install(version, self.feeds)
            for number, done in enumerate(range(0, count, ROUND)):
                # If the ledger and the target are both lost, nothing can tell what is missing. So no round has both.
                special = [BACK_UP, RESTORE] if number % 2 else [LOSE_LEDGER]
                bursts = self._bursts(min(ROUND, count - done) - len(special))
                places = sorted(self._random.choices(range(len(bursts) + 1), k=len(special)))
                for place, fault in zip(places[::-1], special[::-1], strict=True):
                    bursts.insert(place, [fault])
                self.round(bursts, audit=self._random.random() < 0.6)
            self.finish()

    def round(self, bursts, audit):
        rig = self.rig
        for number, burst in enumerate(bursts, 1):
            # A keyed table's job costs four times as much as another.
            [feed] = self._random.choices(rig.feeds, [1 if "write" in feed.settings else 2 for feed in rig.feeds])
            if self._random.random() < 0.3:
                self._person.type_something(feed)
            self.figures += self._inject(burst, feed)
            if number % 8 == 0:
                checks.read_sound_tables(rig, feed)
                self.figures["checks", "tables read in mid-round"] += 1
        for feed in rig.feeds:
            feed.bring_back()
        rig.keep_watching()
        self._person.finish()
        if audit:
            outage = self._random.choice([None, None, "target", "source" if rig.source.server else None])
            for verdict, count in checks.audit(rig, outage).items():
                self.figures["checks", f"pipelines that `status --check` {verdict} after one pass"] += count
        self._compare()

    def finish(self):
        self._compare()  # Of the bad files that have just been mended
        checks.end_well(self.rig)
        checks.check_log(self.rig.log_file.read_text(), secret="test-secret-1")
        for feed in self.feeds:
            self.figures.update({("work", event): count for event, count in feed.events.items()})
            self.figures["work", "rows in the tables at the end"] += sum(map(len, feed.expected().values()))
        self.figures.update({("commands", verb): count for verb, count in self._person.typed.items()})

    def _run_the_release(self, released):
        """It loads some files, and is then killed in mid-job, again and again. Those faults are not counted."""
        self.rig.install(released, [feed for feed in self.feeds if isinstance(feed, RELEASED_FEEDS)])
        for feed in self.rig.feeds:
            feed.plain = True
        self.rig.keep_watching()
        for feed in self.rig.feeds * 3:
            feed.deliver()
        checks.await_tables(self.rig, self._patience)
        for fault in (KILL, KILL, KILL, KILL_ALL):
            self._inject([fault], self._random.choice(self.rig.feeds))
        for feed in self.rig.feeds:
            feed.plain = False
        self.figures["work", "upgrades"] += 1
        self.rig.note("The upgrade")

    def _bursts(self, count):
        """So many faults, in bursts of up to five kinds. The later ones of a burst strike the recovery."""
        bursts, faults = [], self.faults
        while count:
            drawn = self._random.choices(faults, [fault.share for fault in faults], k=self._random.randint(1, 10))
            kinds = list(dict.fromkeys(drawn))
            burst = [*(fault for fault in kinds if not fault.ends), *[fault for fault in kinds if fault.ends][:1]]
            burst = burst[-min(count, 5) :]
            bursts.append(burst[::-1] if self._random.random() < 0.5 else burst)
            count -= len(bursts[-1])
        return bursts

    def _inject(self, burst, feed):
        """Deliver a file, and strike at some moment of its job."""
        rig, moment = self.rig, self._random.choice(moments_of(self.rig, burst[0].role))
        rig.keep_watching()
        with aimed(rig, moment, feed) as (wait, release):
            if self._random.random() < 0.5:
                feed.bring_back()
            while (file := feed.deliver()).bad:
                pass  # A bad file would never get as far as a commit.
            when = moment.name if wait() else "after waiting in vain"
            figures = Counter([("bursts", when)])
            for fault in burst:
                rig.keep_watching()
                working, lot = rig.working(), self._random.random()
                victim = Random(lot).choice(working or rig.running())
                rig.note(f">>> {fault.name}, {when}; process {victim.pid}, {feed.name}/{file.name}")
                fault.strike(Strike(rig, self._person, feed, file, victim, release))
                figures.update({("faults", fault.name): 1, ("faults in a job", fault.name): bool(working)})
                if fault.role:
                    release()
                    time.sleep(lot * 0.05)
        return figures

    def _compare(self):
        problems = checks.await_model(self.rig, self._patience)
        self.figures["checks", "comparisons with the model"] += 1
        self.rig.note("The tables equal the model.")
        for feed in self.rig.feeds:
            given_up = feed.next_round()
            paths = [each["subject"] for each in problems[feed.name] if each["subject"].partition("#")[0] in given_up]
            if paths:
                done = self.rig.run("dismiss", *paths, "--pipeline", feed.name, "--reason", "It will not come again.")
                assert not done.status, "".join(done.lines)
