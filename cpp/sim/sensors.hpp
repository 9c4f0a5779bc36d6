// A G1's sensors, with the benchmark's errors, on top of a simulator's true state.
#pragma once

#include <cstdint>

#include "robot/state.hpp"

namespace hazardctl {

// SplitMix64: the same numbers from a seed on every platform, which the standard distributions do not promise.
class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15U;
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31U);
  }
  double uniform(double low, double high) { return low + (high - low) * static_cast<double>(bits() >> 11U) * 0x1p-53; }
  bool chance(double probability) { return uniform(0, 1) < probability; }

  template <class Vector>
  Vector within(double limit) {
    Vector values;
    for (double& value : values) value = uniform(-limit, limit);
    return values;
  }

 private:
  std::uint64_t state_;
};

struct TrueState {
  Vec3 pelvis_m = Vec3::Zero();
  Quat orientation = Quat::Identity();
  Vec3 velocity_mps = Vec3::Zero();  // In the world.
  Vec3 spin_radps = Vec3::Zero();    // In the pelvis.
  JointVector q_rad = JointVector::Zero();
  JointVector dq_radps = JointVector::Zero();
  JointVector torque_nm = JointVector::Zero();

  // From the start of MuJoCo's qpos and qvel.
  void set_base(const double* qpos, const double* qvel);
  Vec3 imu_velocity_mps() const;
};

class Sensors {
 public:
  Sensors(double scale, std::uint64_t seed);
  RobotState read(double time_s, const TrueState& truth);

 private:
  void draw_noise();

  double scale_;
  Random random_;
  Vec3 gyro_bias_radps_;
  Vec3 accelerometer_bias_mps2_;
  JointVector torque_gain_;
  RobotState noise_;
  double noise_due_s_ = 0;
  double yaw_drift_rad_ = 0;
  double last_time_s_ = 0;
  Vec3 last_velocity_mps_ = Vec3::Zero();
  bool started_ = false;
};

}  // namespace hazardctl
