"""Throws in every attempt at its third epoch, and publishes how many epochs it missed."""

import spyhop


class Throws(spyhop.Policy):
    epochs = 0

    def start(self, orca: spyhop.Orca) -> None:
        orca.submit_all()
        orca.subscribe("epoch")

    def event(self, orca: spyhop.Orca, event: spyhop.Event) -> None:
        if event.epoch == 3:
            raise KeyError("a bad epoch")
        self.epochs += 1
        orca.publish("missed", event.epoch - self.epochs)
