"""The files in cluster/ against their schemas. Nothing here starts Ray."""

import os
import runpy
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

CLUSTER = Path(__file__).parents[2] / "cluster"
launchers = pytest.mark.parametrize("name", ["morph.yaml", "aws-gpu.yaml"])


def load(name):
    return next(yaml.safe_load_all((CLUSTER / name).read_text()))


def as_launched(config):
    """Fill in Ray's defaults and check against its ray-schema.json, as `ray up` does."""
    config = prepare_config(config)
    validate_config(config)
    return config


@launchers
def test_a_launcher_fits_rays_schema(name):
    as_launched(load(name))


@launchers
@pytest.mark.parametrize(
    "mistake", [{"file_mount": {}}, {"auth_mode": "tokens"}, {"rsync_exclude": ".git"}]
)
def test_a_planted_mistake_is_caught(name, mistake):
    with pytest.raises(jsonschema.ValidationError):
        as_launched(load(name) | mistake)


@launchers
def test_a_launcher_kills_nothing_and_stays_private(name):
    config = as_launched(load(name))
    (head,) = config["head_start_ray_commands"]
    (worker,) = config["worker_start_ray_commands"]
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in head
    for command in (head, worker):
        assert "ray stop" not in command
        assert "--disable-usage-stats" in command


def test_the_cloud_variant_sets_nodes_up_as_the_file_that_is_run_does():
    local, cloud = load("morph.yaml"), load("aws-gpu.yaml")
    for key in local.keys() - {"cluster_name", "provider", "auth"}:
        assert cloud[key] == local[key], key


def test_the_script_trains_on_the_cluster_from_the_mounted_checkout(tmp_path, monkeypatch):
    (tmp_path / "morph").mkdir()
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["train.py", "lift", "--actors", "8"])
    monkeypatch.setattr("morph_dist.cli.main.main", calls.append)
    runpy.run_path(str(CLUSTER / "train.py"), run_name="__main__")
    assert calls == [["train", "lift", "--actors", "8", "--address", "auto"]]
    assert Path.cwd() == tmp_path / "morph"


def test_kuberay_asks_for_a_token():
    assert load("kuberay.yaml")["spec"]["authOptions"] == {"mode": "token"}


def closed(schema):
    """Refuse unknown fields. Kubernetes does, though a definition's schema does not say so."""
    schema = dict(schema)
    if "items" in schema:
        schema["items"] = closed(schema["items"])
    if "properties" in schema:
        schema["properties"] = {key: closed(part) for key, part in schema["properties"].items()}
        schema.setdefault("additionalProperties", False)
    return schema


@pytest.mark.skipif(
    "KUBERAY_CRD" not in os.environ, reason="KUBERAY_CRD is the path of ray.io_rayclusters.yaml"
)
def test_kuberay_fits_the_resource_definition():
    definition = yaml.safe_load(Path(os.environ["KUBERAY_CRD"]).read_text())
    (version,) = [each for each in definition["spec"]["versions"] if each["name"] == "v1"]
    validator = jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]))
    cluster = load("kuberay.yaml")
    validator.validate(cluster)

    cluster["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["mounts"] = []
    assert not validator.is_valid(cluster)
