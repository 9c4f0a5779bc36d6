// Steadies noisy leg encoders with the motors' own law, torque = kp (target - q) - kd dq, which gives a second
// measure of each joint. Encoders that agree with their own speeds are passed through untouched.
#pragma once

#include <optional>

#include "robot/kinematics.hpp"

namespace hazardctl {

// Measures the noise of an angle by how far its changes stray from the integral of its reported rate.
class JitterMeter {
 public:
  void add(double stray_squared_rad2, double dt_s) {
    span_s_ = std::min(span_s_ + dt_s, 1.0);
    density_rad2s_ += (stray_squared_rad2 / dt_s * square(kNoiseLastsS) / 2 - density_rad2s_) * dt_s / span_s_;
  }
  double density_rad2s() const { return density_rad2s_; }
  double deviation_rad() const { return std::sqrt(density_rad2s_ / kNoiseLastsS); }

  static constexpr double kNoiseLastsS = 0.02;  // Noise that changes faster than this is only overrated.

 private:
  double span_s_ = 0;
  double density_rad2s_ = 0;
};

class JointFilter {
 public:
  // `command` is the last one that was sent before this state.
  void apply(RobotState& state, const JointCommand& command);

 private:
  // A Kalman filter on the angle, and on the shares by which the drive's stiffness and damping are off.
  struct Joint {
    Vec3 mean = Vec3::Zero();
    Mat3 covariance = Vec3(1e-3, 0.015, 0.015).asDiagonal();
    double target_rad = 0;  // As it has reached the motor.
    double last_reading_rad = 0;
  };

  std::array<Joint, std::size_t{2} * g1::kLegJoints> joints_;
  JitterMeter jitter_;
  std::optional<double> time_s_;
};

}  // namespace hazardctl
