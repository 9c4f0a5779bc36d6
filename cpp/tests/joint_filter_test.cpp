#include "estimation/joint_filter.hpp"

#include <doctest/doctest.h>

#include "policy/footstep_spec.hpp"
#include "sim/sensors.hpp"

namespace hazardctl {
namespace {

// The error of the filtered angles, for loaded joints that follow a swaying target on drives 15 % too soft.
double filtered_error_rad(double noise_scale, double false_torque_nm) {
  constexpr double kStepS = 0.002;
  const FootstepSpec spec;
  Sensors sensors(noise_scale, 3);
  JointFilter filter;
  JointCommand command{JointVector::Zero(), spec.kp, spec.kd};
  TrueState truth;
  double squared_rad2 = 0;
  for (int step = 1; step <= 2000; ++step) {
    command.q_rad.setConstant(0.3 * std::sin(9 * kStepS * step));
    truth.torque_nm = 0.85 * (spec.kp.cwiseProduct(command.q_rad - truth.q_rad) - spec.kd.cwiseProduct(truth.dq_radps));
    truth.dq_radps += kStepS * (truth.torque_nm - 0.1 * spec.kp) / 0.1;
    truth.q_rad += kStepS * truth.dq_radps;
    RobotState state = sensors.read(kStepS * step, truth);
    state.torque_nm.array() += false_torque_nm;
    filter.apply(state, command);
    if (step > 1000) squared_rad2 += (state.q_rad - truth.q_rad).head<12>().squaredNorm() / 12000;
  }
  return std::sqrt(squared_rad2);
}

}  // namespace

TEST_CASE("the motors' law more than halves the noise of bad encoders") {
  CHECK(filtered_error_rad(1, 0) < 0.05 / std::sqrt(3) / 2);
}

TEST_CASE("good encoders are believed, whatever the torques say") { CHECK(filtered_error_rad(0, 30) == 0); }

}  // namespace hazardctl
