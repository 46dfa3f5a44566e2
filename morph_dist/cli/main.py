"""The `morph` command."""

import contextlib
import dataclasses
import json
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import tyro

import morph_dist
from morph_dist.cli import commands
from morph_dist.cli.flags import take_settings
from morph_dist.cli.text import describe
from morph_dist.core.errors import MorphError

VERBS: dict[type[commands.Command], Callable[..., dict[str, Any]]] = {
    commands.Train: morph_dist.train,
    commands.Demo: morph_dist.demo,
    commands.Status: morph_dist.status,
    commands.Scale: morph_dist.scale,
    commands.Pin: morph_dist.pin,
    commands.Rollback: morph_dist.rollback,
    commands.Audit: morph_dist.audit,
    commands.Swap: morph_dist.swap,
    commands.Eval: morph_dist.evaluate,
    commands.Replay: morph_dist.replay,
    commands.Compare: morph_dist.compare,
    commands.Export: morph_dist.export,
    commands.Identify: morph_dist.identify,
    commands.Bench: morph_dist.bench,
    commands.Doctor: morph_dist.doctor,
}
FAILED = 1
MISTAKE = 2
INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> None:
    try:
        kind, options = _parse(sys.argv[1:] if arguments is None else arguments)
        as_json = options.pop("json")
        if kind is commands.Demo:
            options["show"] = sys.stdout.isatty() and not as_json
        with _output_to_standard_error():
            result = VERBS[kind](**options)
    except (MorphError, OSError) as error:
        print(f"morph: {error}", file=sys.stderr)
        sys.exit(MISTAKE)
    except KeyboardInterrupt:
        print("morph: stopped.", file=sys.stderr)
        sys.exit(INTERRUPTED)
    try:
        print(json.dumps(result) if as_json else describe(result), flush=True)
    except BrokenPipeError:  # `head` has read enough, and the flush at exit must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if result.get("ok") is False:
        sys.exit(FAILED)


def _parse(arguments: list[str]) -> tuple[type[commands.Command], dict[str, Any]]:
    """Only the settings that were given are passed on, since the others come from run and files."""
    given: dict[str, Any] = {}
    kinds: dict[str, Callable[..., commands.Command]] = {
        kind.__name__.lower(): kind for kind in VERBS
    }
    if arguments[:1] == ["train"]:
        given, arguments = take_settings(arguments)
        if {"-h", "--help"} & set(arguments):
            kinds["train"] = commands.TrainHelp
    command = tyro.extras.subcommand_cli_from_dict(
        kinds,
        prog="morph",
        description=morph_dist.__doc__,
        args=arguments,
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    return type(command), dataclasses.asdict(command) | given


@contextlib.contextmanager
def _output_to_standard_error() -> Iterator[None]:
    """Keep standard output for the result, whatever a task or a C library prints."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
