"""The part of an agent that people talk to."""

import numbers
import time
from dataclasses import dataclass

import numpy as np

from morph_dist.control.agent import Agent
from morph_dist.control.language import phrases
from morph_dist.control.language.phrases import Words
from morph_dist.control.released import Player
from morph_dist.control.threads import threads
from morph_dist.core.dialogue import Dialogue, Role, Utterance
from morph_dist.core.errors import MorphError
from morph_dist.core.journal import Entry
from morph_dist.core.protocols import CloseUps
from morph_dist.perception.solids.acquaintance import Acquaintance

MOST_LETTERS = 10_000
MOST_NAME_WORDS = 8
AGENT = "agent"
USER = "user"


@dataclass(frozen=True)
class Reply:
    identity: int | None = None
    """The thing that it will lift."""
    question: str | None = None
    """What it must know first. It waits until it is told."""


class Interlocutor:
    """Words choose among identities. They never reach memory, a belief or a ticket."""

    _agent: Agent

    def __init__(self, player: Player, dialogue: Dialogue) -> None:
        self._player = player
        self._dialogue = dialogue
        self._known: Acquaintance | None = None
        self._is_held = False

    @property
    def dialogue(self) -> list[Utterance]:
        """All that has been said, by this process and by others."""
        return self._dialogue.utterances()

    @property
    def identities(self) -> list[int]:
        """Of the things that it knows by sight."""
        return sorted(self._acquaintance().memory.traces)

    def name(self, identity: int, word: str, speaker: str = USER) -> None:
        """From now on `word` means that thing. If it meant another too, it is ambiguous."""
        name = phrases.words_of(_checked("A name", word))
        if not 0 < len(name) <= MOST_NAME_WORDS or phrases.is_reserved(name):
            raise MorphError(
                f"{word!r} cannot be a name. Give up to {MOST_NAME_WORDS} words that a request "
                "does not need for itself."
            )
        self._say("name", word, speaker, [self._resolve(identity)])

    def unname(self, identity: int, word: str, speaker: str = USER) -> None:
        """Take a name back. The dialogue keeps both events."""
        identity, name = self._resolve(identity), phrases.words_of(_checked("A name", word))
        if identity not in self._names().get(name, ()):
            raise MorphError(f"Identity {identity} is not called {word!r}.")
        self._say("retraction", word, speaker, [identity])

    def instruct(self, text: str, speaker: str = USER) -> Reply:
        """Ask for a named thing to be lifted, or say stop. It holds until the next instruction."""
        names, known = self._names(), self._acquaintance()
        meaning = phrases.understand(_checked("An instruction", text), names)
        meant = sorted({identity for name in meaning.names for identity in names[name]})
        question = None if meaning.deed == "stop" else _question(meaning, meant, names)
        self._say("instruction", text, speaker, meant)
        if question:
            self._say("question", question, AGENT, meant)
        identity = meant[0] if meaning.deed == "lift" and not question else None
        self._agent.is_held[:] = self._is_held = identity is None
        if identity is not None:
            known.seeker.want(identity)
        return Reply(identity, question)

    def tell(self, text: str, speaker: str = USER) -> None:
        """Keep what somebody claims about named things, as their word and no more."""
        names = self._names()
        mentioned = phrases.mentions(_checked("Testimony", text), names)
        self._say("testimony", text, speaker, sorted({i for n in mentioned for i in names[n]}))

    def testimony(self, identity: int) -> list[Utterance]:
        identity, memory = self._resolve(identity), self._acquaintance().memory
        told = (each for each in self.dialogue if each.role == "testimony")
        return [each for each in told if identity in map(memory.resolve, each.referents)]

    @threads(1)
    def _meet(self, pictures: CloseUps) -> int | None:
        with self._dialogue.locked():
            found = self._acquaintance().meet(pictures)
            if not isinstance(found, Entry):
                return found
            self._dialogue.things().append([found])
        return found.identity

    def _new_agent(self, worlds: int) -> Agent:
        agent = self._player.agent(worlds)
        agent.is_held = np.full(worlds, self._is_held)
        return agent

    def _acquaintance(self) -> Acquaintance:
        if not (seeker := self._player.seeker):
            raise MorphError(
                "Names need a run that picks its target from memory, as one of fetch does."
            )
        self._known = self._known or Acquaintance(seeker)
        self._known.catch_up(self._dialogue.things())
        return self._known

    def _resolve(self, identity: int) -> int:
        memory = self._acquaintance().memory
        is_number = isinstance(identity, numbers.Integral) and not isinstance(identity, bool)
        if not is_number or memory.resolve(int(identity)) not in memory.traces:
            raise MorphError(
                f"There is no identity {identity!r}. Give one that meet returned, or one of "
                "`identities`."
            )
        return memory.resolve(int(identity))

    def _names(self) -> dict[Words, set[int]]:
        """An earlier release may not know every thing that has been named."""
        memory, names = self._acquaintance().memory, dict[Words, set[int]]()
        for each in self.dialogue:
            if each.role in ("name", "retraction"):
                named = names.setdefault(phrases.words_of(each.text), set())
                change = named.update if each.role == "name" else named.difference_update
                change(memory.traces.keys() & map(memory.resolve, each.referents))
        return {name: identities for name, identities in names.items() if identities}

    def _say(self, role: Role, text: str, speaker: str, referents: list[int]) -> None:
        speaker = _checked("A speaker", speaker)
        self._dialogue.add(Utterance(role, text, speaker, time.time(), tuple(referents)))


def _question(
    meaning: phrases.Meaning, meant: list[int], names: dict[Words, set[int]]
) -> str | None:
    said = [" ".join(name) for name in meaning.names]
    if meaning.strangers:
        return f"Which thing is {' '.join(meaning.strangers[:MOST_NAME_WORDS])!r}?"
    if not meant:
        return "Which thing should I lift?"
    if len(meant) > 1 and len(said) > 1:
        return f"I can lift one thing. Do you mean the {' or the '.join(said)}?"
    if len(meant) > 1:
        own = {min(ids): " ".join(name) for name, ids in names.items() if len(ids) == 1}
        which = f"Do you mean the {' or the '.join(own.get(each, '') for each in meant)}?"
        if not own.keys() >= {*meant}:
            which = f"They are identities {meant}. Can you give the right one a name of its own?"
        return f"{len(meant)} things are called {said[0]!r}. {which}"
    if meaning.deed == "unclear":
        return f"All that I can do is lift a thing, now. Should I lift the {said[0]}?"
    return None


def _checked(what: str, text: str) -> str:
    if not isinstance(text, str) or len(text) > MOST_LETTERS:
        raise MorphError(f"{what} must be text of at most {MOST_LETTERS:,} characters.")
    return text
