import mujoco
import numpy as np
import pytest

from morph_dist.worlds.raycast import Geoms, look_at, render

SIZE, TAN = 48, 0.7


def random_scene(random):
    geoms = ['<geom type="plane" size="0 0 1" pos="0 0 -1"/>']
    for kind in ("sphere", "capsule", "ellipsoid", "cylinder", "box") * 3:
        size, position, turn = (
            " ".join(map(str, values))
            for values in (random.uniform(0.05, 0.3, 3), random.uniform(-1, 1, 3), random.random(4))
        )
        geoms.append(f'<geom type="{kind}" size="{size}" pos="{position}" quat="{turn}"/>')
    xml = f"<mujoco><worldbody>{''.join(geoms)}</worldbody></mujoco>"
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


@pytest.mark.parametrize("seed", range(6))
def test_depth_agrees_with_mujocos_rays(seed):
    random = np.random.default_rng(seed)
    model, data = random_scene(random)
    eye = np.array([1.6, *random.uniform(-0.8, 0.8, 2)])
    rotation = look_at(eye, random.uniform(-0.5, 0.5, 3))
    fields = (model.geom_size, data.geom_xpos, data.geom_xmat, model.geom_rgba[:, :3])
    geoms = Geoms(model.geom_type, *(field[None] for field in fields))
    ids = np.arange(model.ngeom)
    images = render(geoms, ids[:0], ids, eye[None, None], rotation[None, None], TAN, SIZE)

    slopes = (np.arange(SIZE) - (SIZE - 1) / 2) * 2 * TAN / SIZE
    right, up = np.meshgrid(slopes, -slopes)
    rays = np.stack([right, up, -np.ones_like(up)], 2).reshape(-1, 3) @ rotation.T
    hit, depth = np.zeros(len(rays), np.int32), np.zeros(len(rays))
    mujoco.mj_multiRay(
        model, data, eye, rays.ravel(), None, True, -1, hit, depth, None, len(rays), 1e9
    )
    assert len(set(hit)) > 6
    expected = np.where(hit < 0, np.inf, depth)
    np.testing.assert_allclose(images.depth_m.ravel(), expected, rtol=1e-5)
