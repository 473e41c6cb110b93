"""Counts "add" events and notes each count, as counting.c does, and raises on "poison"."""

import spyhop


class Counting(spyhop.Policy):
    count = 0

    def start(self, orca: spyhop.Orca) -> None:
        orca.submit_all()
        orca.restart_failures()
        orca.subscribe("user")

    def event(self, orca: spyhop.Orca, event: spyhop.Event) -> None:
        self.count += 1 if event.name == "add" else 1000
        orca.because(f"transaction {orca.transaction()}")
        orca.external("note", str(self.count))
        if event.name == "poison":
            raise ValueError("poisoned")
