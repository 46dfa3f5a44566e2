<mujoco model="humanoid">
  <!-- The body and scene of `lift`. The middle of each ctrlrange is the starting pose.

  Servo damping sits in the joints, where the Euler integrator treats it implicitly: that is
  stable at 10 ms and much cheaper than the implicit integrators. The solver converges in a few
  iterations from cold, so testing a warm start costs more than it saves.

  Collision bits: 1 trunk, 2 right arm, 4 left arm, 8 right leg, 16 left leg, 32 ball. Each part
  collides with every part but itself. -->
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="Euler" jacobian="sparse" iterations="10" tolerance="1e-5">
    <flag warmstart="disable"/>
  </option>
  <default>
    <joint armature="0.03"/>
    <geom type="capsule" contype="0" conaffinity="0" rgba=".8 .6 .4 1"/>
    <default class="trunk">
      <geom contype="1"/>
    </default>
    <default class="r_arm">
      <geom contype="2" conaffinity="29"/>
      <default class="r_hand">
        <joint armature="0.002" damping="0.05" stiffness="0.1" springref="0.1"/>
        <geom condim="4" friction="1.2 0.02 0.001"/>
      </default>
    </default>
    <default class="l_arm">
      <geom contype="4" conaffinity="27"/>
      <default class="l_hand">
        <joint armature="0.002" damping="0.05" stiffness="0.1" springref="0.1"/>
        <geom condim="4" friction="1.2 0.02 0.001"/>
      </default>
    </default>
    <default class="r_leg">
      <geom contype="8" conaffinity="16"/>
    </default>
    <default class="l_leg">
      <geom contype="16" conaffinity="8"/>
    </default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 .1" conaffinity="63" rgba=".3 .3 .35 1"/>
    <body name="pelvis" childclass="trunk" pos="0 0 0.688">
      <freejoint/>
      <site name="inertial"/>
      <geom fromto="0 -.06 0 0 .06 0" size="0.08"/>
      <body name="torso" pos="0 0 0.08">
        <joint name="waist_yaw" axis="0 0 1" range="-.7 .7" damping="12.3"/>
        <joint name="waist_pitch" axis="0 1 0" range="-.4 .9" damping="18.3"/>
        <joint name="waist_roll" axis="1 0 0" range="-.4 .4" damping="12.3"/>
        <geom name="torso" fromto="0 0 .08 0 0 .22" size="0.09"/>
        <body name="head" pos="0 0 .34">
          <joint name="neck_yaw" axis="0 0 1" range="-1 1" damping="0.9"/>
          <joint name="neck_pitch" axis="0 1 0" range="-.5 1" damping="0.9"/>
          <geom type="sphere" pos="0 0 .08" size=".08"/>
          <camera name="r_eye" pos=".085 -.03 .09" xyaxes="0 -1 0 0.35 0 1" fovy="70"/>
          <camera name="l_eye" pos=".085 .03 .09" xyaxes="0 -1 0 0.35 0 1" fovy="70"/>
        </body>
        <body name="r_upper" childclass="r_arm" pos="0 -0.16 0.28">
          <joint name="r_sh_pitch" axis="0 -1 0" range="-0.5 2.2" damping="3.9"/>
          <joint name="r_sh_roll" axis="-1 0 0" range="-0.5 1.2" damping="3.9"/>
          <joint name="r_sh_yaw" axis="0 0 -1" range="-1 1" damping="2.1"/>
          <geom name="r_upper" fromto="0 0 0 0 0 -0.22" size="0.03"/>
          <body name="r_fore" pos="0 0 -0.22">
            <joint name="r_elbow" axis="0 -1 0" range="0 2.2" damping="2.7"/>
            <geom fromto="0 0 0 0 0 -0.19" size="0.025"/>
            <body name="r_palm" pos="0 0 -0.21">
              <joint name="r_wr_roll" axis="0 0 -1" range="-1.5 1.5" armature="0.005" damping="0.6"/>
              <joint name="r_wr_pitch" axis="0 -1 0" range="-1 1" armature="0.005" damping="0.6"/>
              <geom name="r_palm" class="r_hand" fromto="0 -0.03 -0.01 0 0.03 -0.01" size="0.02"/>
              <site name="r_grasp" pos="0 0 -0.07" size="0.005"/>
              <body name="r_thumb1" childclass="r_hand" pos="0 0.045 -0.02">
                <joint name="r_thumb1" axis="-1 0 0" range="-0.5 0.9"/>
                <geom name="r_thumb1" fromto="0 0 0 0 0 -0.045" size="0.009"/>
                <body name="r_thumb2" pos="0 0 -0.045">
                  <joint name="r_thumb2" axis="-1 0 0" range="-0.1 1.3"/>
                  <geom name="r_thumb2" fromto="0 0 0 0 0 -0.04" size="0.009"/>
                </body>
              </body>
              <body name="r_index1" childclass="r_hand" pos="0.02 -0.045 -0.02">
                <joint name="r_index1" axis="1 0 0" range="-0.5 0.9"/>
                <geom name="r_index1" fromto="0 0 0 0 0 -0.045" size="0.009"/>
                <body name="r_index2" pos="0 0 -0.045">
                  <joint name="r_index2" axis="1 0 0" range="-0.1 1.3"/>
                  <geom name="r_index2" fromto="0 0 0 0 0 -0.04" size="0.009"/>
                </body>
              </body>
              <body name="r_ring1" childclass="r_hand" pos="-0.02 -0.045 -0.02">
                <joint name="r_ring1" axis="1 0 0" range="-0.5 0.9"/>
                <geom name="r_ring1" fromto="0 0 0 0 0 -0.045" size="0.009"/>
                <body name="r_ring2" pos="0 0 -0.045">
                  <joint name="r_ring2" axis="1 0 0" range="-0.1 1.3"/>
                  <geom name="r_ring2" fromto="0 0 0 0 0 -0.04" size="0.009"/>
                </body>
              </body>
            </body>
          </body>
        </body>
        <body name="l_upper" childclass="l_arm" pos="0 0.16 0.28">
          <joint name="l_sh_pitch" axis="0 -1 0" range="-0.5 2.2" damping="3.9"/>
          <joint name="l_sh_roll" axis="1 0 0" range="-0.5 1.2" damping="3.9"/>
          <joint name="l_sh_yaw" axis="0 0 1" range="-1 1" damping="2.1"/>
          <geom name="l_upper" fromto="0 0 0 0 0 -0.22" size="0.03"/>
          <body name="l_fore" pos="0 0 -0.22">
            <joint name="l_elbow" axis="0 -1 0" range="0 2.2" damping="2.7"/>
            <geom fromto="0 0 0 0 0 -0.19" size="0.025"/>
            <body name="l_palm" pos="0 0 -0.21">
              <joint name="l_wr_roll" axis="0 0 1" range="-1.5 1.5" armature="0.005" damping="0.6"/>
              <joint name="l_wr_pitch" axis="0 -1 0" range="-1 1" armature="0.005" damping="0.6"/>
              <geom name="l_palm" class="l_hand" fromto="0 -0.03 -0.01 0 0.03 -0.01" size="0.02"/>
              <site name="l_grasp" pos="0 0 -0.07" size="0.005"/>
              <body name="l_thumb1" childclass="l_hand" pos="0 -0.045 -0.02">
                <joint name="l_thumb1" axis="1 0 0" range="-0.5 0.9"/>
                <geom name="l_thumb1" fromto="0 0 0 0 0 -0.045" size="0.009"/>
                <body name="l_thumb2" pos="0 0 -0.045">
                  <joint name="l_thumb2" axis="1 0 0" range="-0.1 1.3"/>
                  <geom name="l_thumb2" fromto="0 0 0 0 0 -0.04" size="0.009"/>
                </body>
              </body>
              <body name="l_index1" childclass="l_hand" pos="0.02 0.045 -0.02">
                <joint name="l_index1" axis="-1 0 0" range="-0.5 0.9"/>
                <geom name="l_index1" fromto="0 0 0 0 0 -0.045" size="0.009"/>
                <body name="l_index2" pos="0 0 -0.045">
                  <joint name="l_index2" axis="-1 0 0" range="-0.1 1.3"/>
                  <geom name="l_index2" fromto="0 0 0 0 0 -0.04" size="0.009"/>
                </body>
              </body>
              <body name="l_ring1" childclass="l_hand" pos="-0.02 0.045 -0.02">
                <joint name="l_ring1" axis="-1 0 0" range="-0.5 0.9"/>
                <geom name="l_ring1" fromto="0 0 0 0 0 -0.045" size="0.009"/>
                <body name="l_ring2" pos="0 0 -0.045">
                  <joint name="l_ring2" axis="-1 0 0" range="-0.1 1.3"/>
                  <geom name="l_ring2" fromto="0 0 0 0 0 -0.04" size="0.009"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="r_thigh" childclass="r_leg" pos="0 -0.09 -0.04">
        <joint name="r_hip_pitch" axis="0 -1 0" range="-0.4 1.4" damping="24.3"/>
        <joint name="r_hip_roll" axis="-1 0 0" range="-0.3 0.4" damping="18.3"/>
        <joint name="r_hip_yaw" axis="0 0 -1" range="-0.4 0.4" damping="9.3"/>
        <geom fromto="0 0 0 0 0 -0.3" size="0.05"/>
        <body name="r_shin" pos="0 0 -0.3">
          <joint name="r_knee" axis="0 1 0" range="-0.05 1.6" damping="24.3"/>
          <geom fromto="0 0 0 0 0 -0.28" size="0.04"/>
          <body name="r_foot" pos="0 0 -0.3">
            <joint name="r_ank_pitch" axis="0 -1 0" range="-0.6 0.6" damping="24.3"/>
            <joint name="r_ank_roll" axis="-1 0 0" range="-0.3 0.3" damping="6.3"/>
            <geom name="r_foot" type="box" pos="0.04 0 -0.03" size="0.12 0.045 0.02"/>
            <site name="r_sole" pos="0.04 0 -0.05"/>
          </body>
        </body>
      </body>
      <body name="l_thigh" childclass="l_leg" pos="0 0.09 -0.04">
        <joint name="l_hip_pitch" axis="0 -1 0" range="-0.4 1.4" damping="24.3"/>
        <joint name="l_hip_roll" axis="1 0 0" range="-0.3 0.4" damping="18.3"/>
        <joint name="l_hip_yaw" axis="0 0 1" range="-0.4 0.4" damping="9.3"/>
        <geom fromto="0 0 0 0 0 -0.3" size="0.05"/>
        <body name="l_shin" pos="0 0 -0.3">
          <joint name="l_knee" axis="0 1 0" range="-0.05 1.6" damping="24.3"/>
          <geom fromto="0 0 0 0 0 -0.28" size="0.04"/>
          <body name="l_foot" pos="0 0 -0.3">
            <joint name="l_ank_pitch" axis="0 -1 0" range="-0.6 0.6" damping="24.3"/>
            <joint name="l_ank_roll" axis="1 0 0" range="-0.3 0.3" damping="6.3"/>
            <geom name="l_foot" type="box" pos="0.04 0 -0.03" size="0.12 0.045 0.02"/>
            <site name="l_sole" pos="0.04 0 -0.05"/>
          </body>
        </body>
      </body>
    </body>
    <body name="stand" mocap="true" pos="0.58 0 0.37">
      <geom name="stand" type="box" size=".07 .07 .37" conaffinity="63" rgba=".5 .5 .6 1"/>
    </body>
    <!-- Out of reach, so it needs no collisions. -->
    <body name="distractor" mocap="true" pos="0.9 0 0.8">
      <geom name="distractor" type="sphere" size="0.04"/>
      <geom name="post" type="cylinder" pos="0 0 -.5" size=".012 .5" rgba=".5 .5 .6 1"/>
    </body>
    <body name="ball" pos="0.58 0 0.775">
      <freejoint/>
      <!-- The largest ball of any split: episodes only shrink it, so its bounding volumes hold. -->
      <geom name="ball" type="sphere" size="0.04" mass="0.08" contype="32" conaffinity="31" condim="6" friction="1.2 0.02 0.015" rgba=".9 .1 .1 1"/>
    </body>
  </worldbody>
  <contact>
    <!-- MuJoCo skips a body and its parent unless they are paired. -->
    <pair geom1="r_upper" geom2="torso" condim="1"/>
    <pair geom1="l_upper" geom2="torso" condim="1"/>
  </contact>
  <tendon>
    <fixed name="r_thumb">
      <joint joint="r_thumb1" coef="0.7"/>
      <joint joint="r_thumb2" coef="0.3"/>
    </fixed>
    <fixed name="r_index">
      <joint joint="r_index1" coef="0.7"/>
      <joint joint="r_index2" coef="0.3"/>
    </fixed>
    <fixed name="r_ring">
      <joint joint="r_ring1" coef="0.7"/>
      <joint joint="r_ring2" coef="0.3"/>
    </fixed>
    <fixed name="l_thumb">
      <joint joint="l_thumb1" coef="0.7"/>
      <joint joint="l_thumb2" coef="0.3"/>
    </fixed>
    <fixed name="l_index">
      <joint joint="l_index1" coef="0.7"/>
      <joint joint="l_index2" coef="0.3"/>
    </fixed>
    <fixed name="l_ring">
      <joint joint="l_ring1" coef="0.7"/>
      <joint joint="l_ring2" coef="0.3"/>
    </fixed>
  </tendon>
  <actuator>
    <position name="waist_yaw" ctrlrange="-0.5 0.5" joint="waist_yaw" kp="200" forcerange="-60 60"/>
    <position name="waist_pitch" ctrlrange="-0.35 0.65" joint="waist_pitch" kp="300" forcerange="-100 100"/>
    <position name="waist_roll" ctrlrange="-0.25 0.25" joint="waist_roll" kp="200" forcerange="-60 60"/>
    <position name="neck_yaw" ctrlrange="-0.7 0.7" joint="neck_yaw" kp="10" forcerange="-5 5"/>
    <position name="neck_pitch" ctrlrange="-0.2 0.8" joint="neck_pitch" kp="10" forcerange="-5 5"/>
    <position name="r_sh_pitch" ctrlrange="-0.4 1.6" joint="r_sh_pitch" kp="60" forcerange="-25 25"/>
    <position name="r_sh_roll" ctrlrange="-0.5 0.7" joint="r_sh_roll" kp="60" forcerange="-25 25"/>
    <position name="r_sh_yaw" ctrlrange="-0.8 0.8" joint="r_sh_yaw" kp="30" forcerange="-15 15"/>
    <position name="r_elbow" ctrlrange="0.1 2.1" joint="r_elbow" kp="40" forcerange="-15 15"/>
    <position name="r_wr_roll" ctrlrange="-1.2 1.2" joint="r_wr_roll" kp="5" forcerange="-3 3"/>
    <position name="r_wr_pitch" ctrlrange="-0.9 0.9" joint="r_wr_pitch" kp="5" forcerange="-3 3"/>
    <position name="r_thumb" ctrlrange="-0.6 1" tendon="r_thumb" kp="1.0" forcerange="-0.6 0.6"/>
    <position name="r_index" ctrlrange="-0.6 1" tendon="r_index" kp="1.0" forcerange="-0.6 0.6"/>
    <position name="r_ring" ctrlrange="-0.6 1" tendon="r_ring" kp="1.0" forcerange="-0.6 0.6"/>
    <position name="r_hip_pitch" ctrlrange="-0.2 0.4" joint="r_hip_pitch" kp="400" forcerange="-100 100"/>
    <position name="r_hip_roll" ctrlrange="-0.1 0.1" joint="r_hip_roll" kp="300" forcerange="-80 80"/>
    <position name="r_hip_yaw" ctrlrange="-0.15 0.15" joint="r_hip_yaw" kp="150" forcerange="-40 40"/>
    <position name="r_knee" ctrlrange="0 0.4" joint="r_knee" kp="400" forcerange="-120 120"/>
    <position name="r_ank_pitch" ctrlrange="-0.05 0.25" joint="r_ank_pitch" kp="400" forcerange="-70 70"/>
    <position name="r_ank_roll" ctrlrange="-0.1 0.1" joint="r_ank_roll" kp="100" forcerange="-30 30"/>
    <position name="l_sh_pitch" ctrlrange="-0.4 1.6" joint="l_sh_pitch" kp="60" forcerange="-25 25"/>
    <position name="l_sh_roll" ctrlrange="-0.5 0.7" joint="l_sh_roll" kp="60" forcerange="-25 25"/>
    <position name="l_sh_yaw" ctrlrange="-0.8 0.8" joint="l_sh_yaw" kp="30" forcerange="-15 15"/>
    <position name="l_elbow" ctrlrange="0.1 2.1" joint="l_elbow" kp="40" forcerange="-15 15"/>
    <position name="l_wr_roll" ctrlrange="-1.2 1.2" joint="l_wr_roll" kp="5" forcerange="-3 3"/>
    <position name="l_wr_pitch" ctrlrange="-0.9 0.9" joint="l_wr_pitch" kp="5" forcerange="-3 3"/>
    <position name="l_thumb" ctrlrange="-0.6 1" tendon="l_thumb" kp="1.0" forcerange="-0.6 0.6"/>
    <position name="l_index" ctrlrange="-0.6 1" tendon="l_index" kp="1.0" forcerange="-0.6 0.6"/>
    <position name="l_ring" ctrlrange="-0.6 1" tendon="l_ring" kp="1.0" forcerange="-0.6 0.6"/>
    <position name="l_hip_pitch" ctrlrange="-0.2 0.4" joint="l_hip_pitch" kp="400" forcerange="-100 100"/>
    <position name="l_hip_roll" ctrlrange="-0.1 0.1" joint="l_hip_roll" kp="300" forcerange="-80 80"/>
    <position name="l_hip_yaw" ctrlrange="-0.15 0.15" joint="l_hip_yaw" kp="150" forcerange="-40 40"/>
    <position name="l_knee" ctrlrange="0 0.4" joint="l_knee" kp="400" forcerange="-120 120"/>
    <position name="l_ank_pitch" ctrlrange="-0.05 0.25" joint="l_ank_pitch" kp="400" forcerange="-70 70"/>
    <position name="l_ank_roll" ctrlrange="-0.1 0.1" joint="l_ank_roll" kp="100" forcerange="-30 30"/>
  </actuator>
  <sensor>
    <!-- What the body senses. Touch does not know what it touches. -->
    <gyro name="gyro" site="inertial"/>
    <accelerometer name="accelerometer" site="inertial"/>
    <contact name="touch_r_palm" geom1="r_palm" data="force" reduce="maxforce"/>
    <contact name="touch_r_thumb1" geom1="r_thumb1" data="force" reduce="maxforce"/>
    <contact name="touch_r_thumb2" geom1="r_thumb2" data="force" reduce="maxforce"/>
    <contact name="touch_r_index1" geom1="r_index1" data="force" reduce="maxforce"/>
    <contact name="touch_r_index2" geom1="r_index2" data="force" reduce="maxforce"/>
    <contact name="touch_r_ring1" geom1="r_ring1" data="force" reduce="maxforce"/>
    <contact name="touch_r_ring2" geom1="r_ring2" data="force" reduce="maxforce"/>
    <contact name="touch_l_palm" geom1="l_palm" data="force" reduce="maxforce"/>
    <contact name="touch_l_thumb1" geom1="l_thumb1" data="force" reduce="maxforce"/>
    <contact name="touch_l_thumb2" geom1="l_thumb2" data="force" reduce="maxforce"/>
    <contact name="touch_l_index1" geom1="l_index1" data="force" reduce="maxforce"/>
    <contact name="touch_l_index2" geom1="l_index2" data="force" reduce="maxforce"/>
    <contact name="touch_l_ring1" geom1="l_ring1" data="force" reduce="maxforce"/>
    <contact name="touch_l_ring2" geom1="l_ring2" data="force" reduce="maxforce"/>
    <contact name="touch_r_foot" geom1="r_foot" data="force" reduce="maxforce"/>
    <contact name="touch_l_foot" geom1="l_foot" data="force" reduce="maxforce"/>
    <!-- Ground truth, for utility and success alone. -->
    <contact name="ball_r_hand" subtree1="r_palm" body2="ball" data="found"/>
    <contact name="ball_r_thumb" subtree1="r_thumb1" body2="ball" data="found"/>
    <contact name="ball_r_index" subtree1="r_index1" body2="ball" data="found"/>
    <contact name="ball_r_ring" subtree1="r_ring1" body2="ball" data="found"/>
    <contact name="ball_l_hand" subtree1="l_palm" body2="ball" data="found"/>
    <contact name="ball_l_thumb" subtree1="l_thumb1" body2="ball" data="found"/>
    <contact name="ball_l_index" subtree1="l_index1" body2="ball" data="found"/>
    <contact name="ball_l_ring" subtree1="l_ring1" body2="ball" data="found"/>
    <contact name="stand_ball" body1="ball" body2="stand" data="found"/>
    <contact name="stand_body" subtree1="pelvis" body2="stand" data="found"/>
  </sensor>
</mujoco>
