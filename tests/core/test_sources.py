"""Tasks in a user's own files."""

import shutil
import sys
from pathlib import Path

import pytest
from gymnasium.wrappers import TransformReward

import morph_dist
from morph_dist import MorphError
from morph_dist.cluster.parcel import pack
from morph_dist.core import sources
from morph_dist.core.sources import locate, readmit
from morph_dist.worlds.tasks import make_worlds
from tests.parts import ROOT, train_small
from tests.toys import Reach

TASK = "from tests.toys import Reach\nclass Task(Reach):\n    max_episode_steps = {}\n"


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    yield
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(vars(module).get("__file__") or vars(module).get("__path__")):
            del sys.modules[name]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def limit_of(task):
    return make_worlds(locate(task).name, 1).spec.max_decisions


def test_the_example_learns_and_is_evaluated_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    train_small("examples/custom_task.py:Puck", tmp_path / "run", steps=2500)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sources, "_folders", {})
    first, last = (morph_dist.evaluate("run", episodes=20, release=each) for each in (0, None))
    assert first["mean_return"] < 12 and last["mean_return"] > 20


def test_each_run_keeps_its_own_callable_and_another_process_must_be_given_it(monkeypatch):
    makers = [lambda gain=gain: TransformReward(Reach(), lambda _: gain) for gain in (1, 2)]
    for number, make in enumerate(makers):
        train_small(make, f"run{number}", steps=1)
    assert [morph_dist.evaluate(f"run{n}", episodes=1)["mean_return"] for n in (0, 1)] == [20, 40]
    monkeypatch.setattr(sources, "_trained", {})
    with pytest.raises(MorphError, match="Give it again as task"):
        morph_dist.evaluate("run0")
    assert morph_dist.evaluate("run0", episodes=1, task=makers[0])["mean_return"] == 20


def test_a_file_is_itself_whatever_else_has_its_name():
    write({"a/random.py": TASK.format(3), "b/mine.py": TASK.format(4), "c/mine.py": TASK.format(5)})
    assert [limit_of(f"{path}.py:Task") for path in ("a/random", "b/mine", "c/mine")] == [3, 4, 5]


def test_a_module_may_register_an_id_and_import_its_neighbours():
    register = "import gymnasium\ngymnasium.register('Mine-v0', Task, max_episode_steps=6)"
    write({"pack/body.py": TASK.format(9), "pack/envs.py": f"from .body import Task\n{register}"})
    assert locate("pack.envs:Mine-v0").folder == str(Path.cwd())
    assert limit_of("pack.envs:Mine-v0") == 6
    with pytest.raises(MorphError, match="Did you mean 'Mine-v0'"):
        limit_of("pack.envs:Mine-v1")


@pytest.mark.parametrize(
    ("task", "complaint"),
    [
        ("absent.py:make", "there is no file"),
        ("eager.py", "as in eager.py:make"),
        ("eager.py:make", "__main__"),
        ("typo.py:make", "cannot be imported.*line 1"),
        ("same.py:make", "the same environment twice"),
        (object(), "a function that makes a new environment"),
    ],
)
def test_a_slip_in_naming_a_task_is_explained(task, complaint):
    write(
        {
            "eager.py": "import morph_dist\nmorph_dist.train('Pendulum-v1', steps=1, serial=True)",
            "typo.py": "def make(:",
        }
    )
    write({"same.py": TASK.format(1) + "one = Task()\nmake = lambda: one"})
    with pytest.raises(MorphError, match=complaint):
        make_worlds(locate(task).name, 2)


@pytest.mark.parametrize(
    ("task", "folder", "inside"),
    [
        ("held.py:Task", "run", False),
        ("held.py:Task", "elsewhere", True),
        ("held:Task", None, True),
        ("run.held:Task", None, False),
        ("run/held.py:Task", None, False),
        ("isaaclab:held.py:Task", "run", False),
    ],
)
def test_opening_a_run_admits_no_code_that_it_holds(monkeypatch, task, folder, inside):
    write({"run/held.py": TASK.format(7)})
    run = Path("run").absolute()
    monkeypatch.chdir(run if inside else run.parent)
    with pytest.raises(MorphError, match="--task"):
        readmit(task, folder and str(run.parent / folder), run)
    assert limit_of(f"{run}/held.py:Task") == 7


def test_a_parcel_holds_what_the_task_names_and_works_without_its_folder(tmp_path):
    named = {
        "sent.py": "from lib.limits import *\n" + TASK.format("LIMIT"),
        "lib/limits.py": "LIMIT = int(open('data/my limit.txt').read())  # os.env, arm.xml",
        "data/my limit.txt": "8",
        "arm.xml": '<compiler meshdir="meshes"/><mesh file="link-1.STL"/>',
        "meshes/link-1.STL": "",
    }
    others = dict.fromkeys([".env", "keys.json", "data/other.txt", "notes/arm.xml"], "")
    write({f"home/{name}": text for name, text in (named | others).items()})
    parcel = pack(locate("home/sent.py:Task").name, travels=True)
    assert set(map(str, parcel.files)) == set(named)
    shutil.rmtree("home")
    parcel.open(tmp_path)
    assert make_worlds("sent.py:Task", 1).spec.max_decisions == 8
