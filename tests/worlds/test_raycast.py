import mujoco
import numpy as np
import pytest

from morph_dist.worlds import meshes
from morph_dist.worlds.looks import Looks
from morph_dist.worlds.onlooker import Onlooker
from morph_dist.worlds.raycast import SKY, look_at, render

SIZE, TAN = 48, 0.7
PRIMITIVES = ["sphere", "capsule", "ellipsoid", "cylinder", "box"]


def words(values):
    return " ".join(map(str, np.ravel(values)))


def ring(sides):
    """A torus, which is not convex, of 2 * sides**2 triangles."""
    around, across = np.meshgrid(*[np.arange(sides) * 2 * np.pi / sides] * 2, indexing="ij")
    radius = 0.25 + 0.08 * np.cos(across)
    points = np.stack([radius * np.cos(around), radius * np.sin(around), 0.08 * np.sin(across)], 2)
    a = np.arange(sides**2).reshape(sides, sides)
    b, d = np.roll(a, -1, 0), np.roll(a, -1, 1)
    faces = np.stack([a, b, np.roll(b, -1, 1), a, np.roll(b, -1, 1), d], 2)
    return f'<mesh name="ring" vertex="{words(points)}" face="{words(faces)}"/>'


def posed(assets, geoms):
    xml = f"<mujoco><asset>{assets}</asset><worldbody>{geoms}</worldbody></mujoco>"
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


def random_scene(random, sides=9):
    assets = f"""{ring(sides)}
    <mesh name="rock" vertex="{words(random.uniform(0, 0.4, (12, 3)))}" scale="1 -1 1"/>
    <mesh name="wedge" vertex="0 0 0  .4 0 0  0 .4 0  0 0 .4"/>
    <hfield name="hills" nrow="5" ncol="7" size="4 3 .2 .1" elevation="{words(random.random(35))}"/>
    """
    geoms = [
        '<geom type="plane" size="0 0 1" pos="0 0 -2"/>',
        '<geom type="hfield" hfield="hills" pos="0 0 -1.6"/>',
    ]
    shapes = [f'type="{kind}"' for kind in PRIMITIVES]
    shapes += [f'type="mesh" mesh="{name}"' for name in ("ring", "rock", "wedge")]
    for shape in shapes * 3:
        size, position = words(random.uniform(0.05, 0.3, 3)), words(random.uniform(-1, 1, 3))
        geoms.append(
            f'<geom {shape} size="{size}" pos="{position}" quat="{words(random.random(4))}"/>'
        )
    return posed(assets, "".join(geoms))


def draw(model, data, eye, rotation):
    looks = Looks(model)
    fields = model.geom_size, data.geom_xpos, data.geom_xmat, looks.colour(model.geom_rgba)
    geoms, ids = looks.geoms(*(field[None] for field in fields)), np.flatnonzero(looks.is_drawn)
    return render(geoms, ids[:0], ids, eye[None, None], rotation[None, None], TAN, SIZE)


def mujocos_rays(model, data, eye, rotation):
    slopes = (np.arange(SIZE) - (SIZE - 1) / 2) * 2 * TAN / SIZE
    right, up = np.meshgrid(slopes, -slopes)
    rays = np.stack([right, up, -np.ones_like(up)], 2).reshape(-1, 3) @ rotation.T
    hit, depth, normals = np.zeros(len(rays), np.int32), np.zeros(len(rays)), np.zeros(rays.shape)
    mujoco.mj_multiRay(
        model, data, eye, rays.ravel(), None, True, -1, hit, depth, normals.ravel(), len(rays), 1e9
    )
    return hit, np.where(hit < 0, np.inf, depth), normals


@pytest.mark.parametrize(("seed", "sides"), [*enumerate([3, 4, 9, 9, 16, 50])])
def test_depth_and_shading_agree_with_mujocos_rays(seed, sides):
    random = np.random.default_rng(seed)
    model, data = random_scene(random, sides)
    eye = np.array([1.6, *random.uniform(-0.8, 0.8, 2)])
    rotation = look_at(eye, random.uniform(-0.5, 0.5, 3))
    images = draw(model, data, eye, rotation)
    hit, depth, normals = mujocos_rays(model, data, eye, rotation)
    assert len(set(hit)) > 6
    assert (model.geom_type[hit[hit >= 0]] == mujoco.mjtGeom.mjGEOM_MESH).sum() > 20
    np.testing.assert_allclose(images.depth_m.ravel(), depth, rtol=1e-5)
    grey = 127.5 * (0.7 + 0.3 * normals @ (-0.36, -0.48, 0.8))
    np.testing.assert_allclose(images.rgb.reshape(-1, 3)[hit > 0, 0], grey[hit > 0], atol=1.01)


def test_a_ray_tests_few_of_a_large_meshs_triangles(monkeypatch):
    model, _ = posed(ring(100), '<geom type="mesh" mesh="ring" contype="0" conaffinity="0"/>')
    tested, pierce = [], meshes._pierce
    monkeypatch.setattr(meshes, "_pierce", lambda *given: tested.append(1) or pierce(*given))
    trees, hits = Looks(model).meshes, 0
    for eye in np.random.default_rng(0).normal(size=(50, 3)):
        t, _ = meshes.intersect_mesh.py_func(trees, 0, tuple(eye), tuple(-eye), 0.01, np.inf)
        hits += t < np.inf
    assert hits > 5
    assert len(tested) / 50 < 40


def test_what_mujocos_viewer_hides_is_not_drawn_and_materials_give_colour():
    assets = """<material name="red" rgba="1 0 0 1"/><material name="glass" rgba="1 1 1 0"/>
    <texture name="green" type="cube" builtin="flat" rgb1="0 1 0" rgb2="0 1 0" width="4"/>
    <material name="lawn" texture="green"/>"""
    eye = np.array([2.0, 0, 0])

    def middle(attributes):
        scene = posed(assets, f'<geom size=".3" {attributes}/>')
        return draw(*scene, eye, look_at(eye, np.zeros(3))).rgb[0, 0, SIZE // 2, SIZE // 2]

    for hidden in ('group="3"', 'rgba="1 0 0 0"', 'material="glass"'):
        assert tuple(middle(hidden)) == SKY
    assert np.flatnonzero(middle('material="red"')).tolist() == [0]
    assert np.flatnonzero(middle('material="lawn"')).tolist() == [1]
    assert np.flatnonzero(middle('material="red" rgba="0 0 1 1"')).tolist() == [2]


@pytest.mark.parametrize("scale", [0.05, 20])
def test_the_onlooker_frames_and_follows_a_mesh_body_of_any_size(scale):
    mesh = ring(12).replace("/>", f' scale="{scale} {scale} {scale}"/>')
    model, data = posed(mesh, '<body><freejoint/><geom type="mesh" mesh="ring"/></body>')
    onlooker = Onlooker(model)
    data.qpos[0] = 100
    mujoco.mj_forward(model, data)
    is_body = (onlooker.picture(data, 40) != SKY).any(2)
    assert is_body.mean() > 0.05
    assert not (is_body[[0, -1]].any() or is_body[:, [0, -1]].any())
