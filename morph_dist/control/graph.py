"""One decision of the policy as a pure function, traced into ONNX."""

import io
import json
import warnings
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from morph_dist.control.agent import Agent
from morph_dist.control.networks import Networks
from morph_dist.control.ports import Port, action_ports, observation_ports, state_ports
from morph_dist.control.threads import threads
from morph_dist.core.interface import Field
from morph_dist.core.protocols import Reading
from morph_dist.core.records import NO_GOAL
from morph_dist.perception.perceiver import picture_encoders

FORMAT = 1
OPSET = 17
TRIAL_WORLDS = 3
TRIAL_DECISIONS = 20


class Graph(nn.Module):
    """From observations and state to actions and the next state, through the real networks.

    The state holds whether the episode has begun, the carried goal, the last command and the
    earlier observations of the window. All zeros is the start of an episode.
    """

    def __init__(self, networks: Networks) -> None:
        super().__init__()
        self.networks, spec = networks, networks.spec
        self.encoders = nn.ModuleList(picture_encoders(spec))
        past = (networks.settings.window - 1) * spec.observation_size
        self._sizes = [1, 1, spec.action_size, past]
        # One row, which every row of a batch shares.
        self._noise = networks.noise(1, None)
        state, next_state = state_ports(sum(self._sizes))
        self.inputs = [*observation_ports(spec), state]
        self.outputs = [*action_ports(spec), next_state]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        networks, observation = self.networks, self._observation(inputs[:-1])[:, None]
        has_begun, goal, filter_state, past = inputs[-1].split(self._sizes, 1)
        past = past.reshape(-1, networks.settings.window - 1, networks.spec.observation_size)
        past = torch.where(has_begun[..., None] > 0, past, observation)
        window = torch.cat([past, observation], 1)
        features = networks.features(networks.normaliser(window), filter_state)
        choice = networks.choose(features, filter_state, goal[:, 0].long() + NO_GOAL, self._noise)
        goal = (choice.goal - NO_GOAL).float()[:, None]
        state = [torch.ones_like(has_begun), goal, choice.command, window[:, 1:].flatten(1)]
        return *self._actions(choice.command), torch.cat(state, 1)

    def _observation(self, inputs: tuple[Tensor, ...]) -> Tensor:
        if not (interface := self.networks.spec.interface):
            return torch.cat(inputs, 1)
        vector, pictures, encoders = [], [], iter(self.encoders)
        own, reception = inputs[: len(interface.fields)], inputs[len(interface.fields) :]
        for field, values in zip(interface.fields, own, strict=True):
            if field.kind == "image":
                pictures.append(next(encoders)(values))
            else:
                flat = values.reshape(-1, len(field.low))
                vector.append(_one_hot(field, flat) if field.kind == "choice" else flat)
        return torch.cat([*vector, *pictures, *reception], 1)

    def _actions(self, command: Tensor) -> list[Tensor]:
        """Each port spans its channels' bounds."""
        actions = []
        for port in self.outputs[:-1]:
            kind = getattr(torch, port.dtype)
            bounds = [[each.low, each.high] for each in port.channels]
            low, high = torch.tensor(bounds, dtype=torch.promote_types(kind, command.dtype)).T
            scaled = (high + low) / 2 + (high - low) / 2 * command.to(low.dtype)
            actions.append(scaled.clamp(low, high).to(kind).reshape(-1, *port.shape))
        return actions


class _Respelling(TorchFunctionMode):
    """Puts three calls that the exporter fails on into forms that it knows."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func == Tensor.mT.__get__:  # type: ignore[attr-defined]
            return args[0].transpose(-2, -1)
        if func is Tensor.movedim:
            args = args[0], *(axis % args[0].ndim for axis in args[1:])
        if func is nn.functional.layer_norm:
            args = args[0], [*map(int, args[1])], *args[2:]
        return func(*args, **kwargs or {})


@threads(1)
def trace(graph: Graph, about: dict[str, Any]) -> bytes:
    """`about` goes into the metadata, beside the description of the ports."""
    names = [[port.name for port in ports] for ports in (graph.inputs, graph.outputs)]
    blank = tuple(torch.from_numpy(np.zeros((2, *p.shape), p.dtype)) for p in graph.inputs)
    traced = io.BytesIO()
    # The newer exporter takes ten times as long. This one warns of that, and of every constant.
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), _Respelling():
        torch.onnx.export(
            graph,
            blank,
            traced,  # type: ignore[arg-type]
            input_names=names[0],
            output_names=names[1],
            dynamic_axes={name: {0: "batch"} for name in names[0] + names[1]},
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(traced.getvalue())
    values = [*model.graph.input, *model.graph.output]
    for value, port in zip(values, graph.inputs + graph.outputs, strict=True):
        value.doc_string = f"{port.meaning}. Unit: {port.unit}."
        for dimension, size in zip(value.type.tensor_type.shape.dim[1:], port.shape, strict=True):
            dimension.dim_value = size
    described = {"format": FORMAT} | about | describe(graph)
    onnx.helper.set_model_props(model, {"morph": json.dumps(described, allow_nan=False)})
    return model.SerializeToString()


def describe(graph: Graph) -> dict[str, list[dict[str, Any]]]:
    def entry(port: Port) -> dict[str, Any]:
        head = {"name": port.name, "path": list(port.path), "type": port.dtype}
        head["shape"] = ["batch", *port.shape]
        channels = [channel._asdict() for channel in port.channels]
        return head | {"unit": port.unit, "meaning": port.meaning, "channels": channels}

    return {"inputs": [*map(entry, graph.inputs)], "outputs": [*map(entry, graph.outputs)]}


@threads(1)
def largest_difference(graph: Graph, model: bytes) -> float:
    """Between the agent's commands and those of the model in onnxruntime, on made-up inputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    agent, random = Agent(graph.networks, TRIAL_WORLDS), np.random.default_rng(0)
    state = np.zeros((TRIAL_WORLDS, *graph.inputs[-1].shape), np.float32)
    differences, senses = [], graph.networks.spec.senses
    for number in range(TRIAL_DECISIONS):
        inputs, reading = _made_up(graph, random)
        agent.observe(reading, np.full(TRIAL_WORLDS, number == 0))
        for at, sense in enumerate(senses):
            if sense.is_reception:
                first = sum(each.size for each in senses[:at])
                inputs.insert(at, agent.observation[:, first : first + sense.size])
        feed = {port.name: each for port, each in zip(graph.inputs, [*inputs, state], strict=True)}
        state = session.run(["next_state"], feed)[0]
        command = agent.decide(None).command
        differences.append(np.abs(state[:, 2 : 2 + command.shape[1]] - command).max())
    return float(np.max(differences))


def _made_up(graph: Graph, random: np.random.Generator) -> tuple[list[np.ndarray], Reading]:
    """Values are spread as in training. Images and choices are uniform."""
    spec, normaliser = graph.networks.spec, graph.networks.normaliser
    shape = (TRIAL_WORLDS, spec.observation_size)
    usual = random.normal(normaliser.mean.numpy(), normaliser.deviation.numpy(), shape)
    usual = usual.astype(np.float32)
    if not spec.interface:
        parts = np.split(usual, np.cumsum([sense.size for sense in spec.senses])[:-1], 1)
        parts = [part for part, s in zip(parts, spec.senses, strict=True) if not s.is_reception]
        return parts, Reading(np.hstack(parts))
    inputs = []
    for field, port in zip(spec.interface.fields, graph.inputs, strict=False):
        if field.kind == "values":
            values = usual[:, : field.size]
        else:
            low, high = np.nan_to_num(field.bounds, posinf=1, neginf=0)
            values = random.uniform(low, high, (TRIAL_WORLDS, int(np.prod(field.shape))))
        inputs.append(values.astype(port.dtype).reshape(TRIAL_WORLDS, *field.shape))
        usual = usual if field.kind == "image" else usual[:, field.size :]
    return inputs, spec.interface.read_columns(inputs)


def _one_hot(field: Field, values: Tensor) -> Tensor:
    ranges = [range(int(low), int(high) + 1) for low, high in zip(*field.bounds, strict=True)]
    places = [place for place, choices in enumerate(ranges) for _ in choices]
    return (values[:, places] == torch.tensor([c for each in ranges for c in each])).float()
