<mujoco model="arm">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast"/>
  <default>
    <joint damping="1" armature="0.02"/>
    <position kp="30" inheritrange="1" forcerange="-10 10"/>
  </default>
  <asset>
    <!-- A mesh may as well come from an STL or OBJ file. -->
    <mesh name="link" vertex="0 -.03 -.03  0 .03 -.03  0 .03 .03  0 -.03 .03
                              .25 -.015 -.015  .25 .015 -.015  .25 .015 .015  .25 -.015 .015"/>
    <material name="steel" rgba=".7 .7 .75 1"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" rgba=".3 .3 .35 1"/>
    <camera name="overhead" pos=".3 0 .9" fovy="55"/>
    <body name="base">
      <geom type="cylinder" fromto="0 0 0 0 0 .16" size=".04" material="steel"/>
      <body name="upper" pos="0 0 .22">
        <joint name="turn" axis="0 0 1" range="-1.2 1.2"/>
        <joint name="shoulder" axis="0 -1 0" range="-.2 1.4"/>
        <geom type="mesh" mesh="link" material="steel"/>
        <body name="fore" pos=".25 0 0">
          <joint name="elbow" axis="0 1 0" range="0 2.2"/>
          <geom type="mesh" mesh="link" material="steel"/>
          <site name="tip" pos=".25 0 0"/>
        </body>
      </body>
    </body>
    <body name="ball" mocap="true" pos=".35 0 .15">
      <geom name="ball" size=".04" rgba=".9 .2 .1 1" contype="0" conaffinity="0"/>
    </body>
  </worldbody>
  <actuator>
    <position name="turn" joint="turn"/>
    <position name="shoulder" joint="shoulder"/>
    <position name="elbow" joint="elbow"/>
  </actuator>
  <keyframe>
    <key name="folded" qpos="0 1.2 2"/>
  </keyframe>
</mujoco>
