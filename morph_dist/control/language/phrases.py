"""What a short English request asks for. It errs towards asking back."""

import itertools
import re
import unicodedata
from collections.abc import Collection
from typing import Literal, NamedTuple

Words = tuple[str, ...]


def _lexicon(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LIFT = _lexicon(
    "lift lifting pick picking raise raising grab grabbing get "
    "getting fetch fetching take taking hold holding hoist elevate grasp retrieve bring bringing "
    "pickup collect scoop snag snatch seize pluck heave pass hand give gimme"
)
_WISH = _lexicon("want need like love up")
"""These ask for a lift only where no other deed may be meant."""
_STOP = _lexicon("stop wait halt cancel pause freeze nevermind")
_NOT = _lexicon(
    "not no never nor neither leave leaving ignore ignoring forget skip avoid except without "
    "instead rather than stop cancel refrain"
)
_DOUBT = _lexicon(
    "or either maybe perhaps whichever if unless after before later tomorrow until when once "
    "next beside besides near nearest closest behind between under underneath above beyond left "
    "right other another anything everything something else same did was were has "
    "what which where why who whose whether down away back yesterday ago myself"
)
_PLACING = _lexicon("of from to by with on onto off in into at as for about around over below")
"""A name that follows one of these is a landmark for something else."""
_IDIOMS = re.compile(
    r"\bright (now|away|there|here|up)\b|\bhold (of|on to|onto)\b|\bknown as\b|\bgo for\b"
    r"|^next\b|\b(when|if) you (could|can|would|please|don.?t mind|(get|have) a \w+)\b"
    r"|\bi (can.?t|cannot) reach\b|\bwhy don.?t you\b|\bdon.?t (wait|hesitate|forget)\b"
    r"|\bi was (wondering|hoping)\b|\bif (possible|it[\w'\u2019 ]{1,24} (trouble|bother))\b"
)
"""Each is as good as a plain request."""
_POLITE_PAST = re.compile(r"\bif you (lifted|picked|raised|grabbed|got|fetched)\b")
_ARTICLES = _lexicon("the a an that this my your our")
_SMALL_TALK = _ARTICLES | _lexicon(
    "please pls plz kindly can could would will you u i we me us it its is s d ll m re ve am are "
    "be for to of off from on in into with and but so just now ok okay alright hey hi hello robot "
    "go ahead thanks thank thx mind do let have one ball thing table stand air there here then "
    "called named labelled labeled known as only time quickly carefully gently slowly yes yeah oh "
    "try task job able quick really first well good great possibly how about help yo hurry "
    "proceed kind excuse may ask see said mr dear come um uh wanna"
)
_CLAUSE = re.compile(r"[,;:.!?\n\u2013\u2014]+| - |\b(?:but|and|then)\b")
_KNOWN = _LIFT | _WISH | _STOP | _NOT | _DOUBT | _PLACING | _SMALL_TALK


class Meaning(NamedTuple):
    deed: Literal["lift", "stop", "unclear"]
    names: tuple[Words, ...] = ()
    """Those that are asked for."""
    strangers: Words = ()
    """Words that stand where a name would, and are none."""


def words_of(text: str) -> Words:
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    plain = re.sub(r"n't\b|(?<=\bdo)nt\b|(?<=\bcan)not\b", " not", plain)
    return tuple(re.findall(r"[^\W_]+", plain))


def is_reserved(name: Words) -> bool:
    """A name made of these words alone could not be told from the request around it."""
    return set(name) <= _KNOWN - {"ball", "robot", "thing", "table", "stand"}


def mentions(text: str, names: Collection[Words]) -> list[Words]:
    return [token for token in _tokens(text, names) if isinstance(token, tuple)]


def understand(text: str, names: Collection[Words]) -> Meaning:
    """A clause's names are wanted until it turns negative. One name must be left."""
    text = _IDIOMS.sub(lambda idiom: " hold " if "hold" in idiom[0] else ",", text.casefold())
    text = _POLITE_PAST.sub(", lift", text).replace("never mind", "nevermind")
    whole = _tokens(text, names)
    clauses = [_tokens(clause, names) for clause in _CLAUSE.split(text)]
    if mentions(text, names) != [t for each in clauses for t in each if isinstance(t, tuple)]:
        clauses = [whole]  # A name has a comma or an "and" in it.
    wanted: list[str | Words] = []
    refused: list[str | Words] = []
    for clause in clauses:
        turn = next((at for at, token in enumerate(clause) if token in _NOT), len(clause))
        wanted += clause[:turn]
        refused += clause[turn:] if set(clause[turn:]) - {"instead"} else []
    asked = tuple(dict.fromkeys(token for token in wanted if isinstance(token, tuple)))
    words = {token for token in wanted if isinstance(token, str)}
    if not asked and set(whole) & (_STOP | _NOT) and not words & _LIFT:
        return Meaning("stop")
    unknown = words - _KNOWN
    strangers = _strangers(wanted, bool(asked))
    is_statement = words & {"is", "s", "are", "do"} and not words & _WISH
    is_bare = not (unknown or words & _LIFT or is_statement)
    # A refusal that names nothing, as in "the dax? no", may be of the very thing.
    is_taken_back = bool(refused) and not any(isinstance(token, tuple) for token in refused)
    is_doubtful = bool(words & _DOUBT or set(asked) & set(refused)) or is_taken_back
    bare = [token for token in wanted if token not in _ARTICLES]
    is_landmark = any(a in _PLACING and b in asked for a, b in itertools.pairwise(bare))
    is_landmark |= any(a in asked and b == "s" for a, b in itertools.pairwise(wanted))
    is_lift = (any(map(_is_order, clauses)) or is_bare) and not (is_doubtful or is_landmark)
    return Meaning("lift" if is_lift else "unclear", asked, strangers)


def _is_order(clause: list[str | Words]) -> bool:
    """Only courtesies may come before the verb, and the speaker must not be the one who lifts."""
    verb = next((at for at, token in enumerate(clause) if token in _LIFT), None)
    before = {token for token in clause[:verb] if isinstance(token, str)}
    is_own = bool(before & {"i", "we", "me"}) and not before & {
        "you",
        *_WISH,
        "help",
        "have",
        "said",
    }
    return verb is not None and before <= (_SMALL_TALK | _WISH) and not is_own


def _strangers(tokens: list[str | Words], has_name: bool) -> Words:
    """Unknown words for what is to be lifted, unless a name follows. With no name, all of them."""
    found = []
    for at, token in enumerate(tokens):
        if isinstance(token, tuple) or token in _KNOWN:
            continue
        describes = any(isinstance(later, tuple) for later in tokens[at + 1 : at + 3])
        lead = [each for each in tokens[max(0, at - 4) : at] if each not in ("up", "me")][-2:]
        is_object = len(lead) == 2 and lead[0] in _LIFT | _WISH | {"and"} and lead[1] in _ARTICLES
        is_thing = is_object and not describes
        if is_thing or not has_name:
            found.append(token)
    return tuple(found)


def _tokens(text: str, names: Collection[Words]) -> list[str | Words]:
    """Words, with each name as one token. The longest name wins."""
    words, at = words_of(text), 0
    lengths = sorted({len(name) for name in names}, reverse=True)
    tokens: list[str | Words] = []
    while at < len(words):
        name = next((words[at : at + n] for n in lengths if words[at : at + n] in names), None)
        tokens.append(name or words[at])
        at += len(name) if name else 1
    return tokens
