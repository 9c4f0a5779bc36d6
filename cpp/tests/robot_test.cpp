#include <doctest/doctest.h>

#include "sim/sensors.hpp"
#include "tests/fixtures.hpp"

namespace hazardctl {

TEST_CASE("a leg's Jacobians match finite differences") {
  Random random(1);
  for (int trial = 0; trial < 12; ++trial) {
    const auto q_rad = random.within<LegVector>(0.8);
    const LegPose leg = leg_pose(trial % 2, q_rad);
    const LegPose moved = leg_pose(trial % 2, q_rad + 1e-6 * LegVector::Unit(trial / 2));
    CHECK(((moved.sole_m - leg.sole_m) / 1e-6 - leg.jacobian.col(trial / 2).head<3>()).norm() < 1e-4);
    CHECK(((moved.mass_moment_kgm - leg.mass_moment_kgm) / 1e-6 - leg.mass_moment_jacobian.col(trial / 2)).norm() <
          1e-4);
  }
}

TEST_CASE("inverse kinematics reaches a nearby sole, and keeps the knee bent for one out of reach") {
  Random random(2);
  const LegVector start_rad = FootstepSpec().default_pose_rad.head<6>();
  for (int trial = 0; trial < 20; ++trial) {
    const LegPose wanted = leg_pose(kLeft, start_rad + random.within<LegVector>(0.2));
    const LegVector q_rad = leg_inverse(kLeft, wanted.sole_m, wanted.foot_rotation, start_rad);
    CHECK((leg_pose(kLeft, q_rad).sole_m - wanted.sole_m).norm() < 0.005);
  }
  CHECK(leg_inverse(kLeft, {0.9, 0.1, -1.5}, Mat3::Identity(), start_rad)[g1::kKnee] > 0.2);
}

TEST_CASE("mirrored joints give the mirrored robot") {
  const auto q_rad = Random(3).within<JointVector>(0.5);
  const auto links = link_poses(q_rad);
  const auto mirrored = link_poses(mirror_joints(q_rad));
  for (const auto& [left, right] : {std::pair{6, 12}, std::pair{22, 29}}) {
    CHECK((links[left].translation().cwiseProduct(Vec3(1, -1, 1)) - mirrored[right].translation()).norm() < 1e-3);
  }
}

TEST_CASE("sensor noise has the benchmark's size and is held for 20 ms") {
  Sensors sensors(1, 4);
  double largest_rad = 0;
  int changes = 0;
  double last_rad = 0;
  for (int tick = 0; tick < 2000; ++tick) {
    const double q_rad = sensors.read(tick * 0.002, {}).q_rad[0];
    changes += q_rad != last_rad ? 1 : 0;
    last_rad = q_rad;
    largest_rad = std::max(largest_rad, std::abs(q_rad));
  }
  CHECK(changes == 200);
  CHECK(largest_rad == doctest::Approx(0.0495).epsilon(0.0005));
  CHECK(Sensors(0, 4).read(0, {}).dq_radps.isZero());
}

TEST_CASE("the estimator stays put under a biased accelerometer, and knows when the robot hangs") {
  Estimator estimator;
  estimator.reset(test::standing_state(0), FootstepSpec().default_pose_rad);
  for (int tick = 1; tick <= 1500; ++tick) {
    RobotState state = test::standing_state(tick * 0.002);
    state.accelerometer_mps2.x() = 0.05;
    estimator.update(state);
  }
  const Estimate& estimate = estimator.estimate();
  CHECK(estimate.valid);
  CHECK((estimate.pelvis_m - Vec3(0, 0, kPelvisHeightM)).norm() < 0.005);
  CHECK(estimate.velocity_mps.norm() < 0.01);
  CHECK(estimate.feet[kLeft].load_n == doctest::Approx(163).epsilon(0.03));

  for (int tick = 1501; tick <= 1750; ++tick) estimator.update(test::standing_state(tick * 0.002, 0));
  CHECK_FALSE(estimate.valid);
}

}  // namespace hazardctl
