#include "sim/sensors.hpp"

#include "robot/kinematics.hpp"

namespace hazardctl {
namespace {

constexpr double kNoiseHeldS = 0.02;  // So that averaging at 500 Hz cannot remove it.

}  // namespace

void TrueState::set_base(const double* qpos, const double* qvel) {
  pelvis_m = Vec3(qpos);
  orientation = Quat(qpos[3], qpos[4], qpos[5], qpos[6]).normalized();
  velocity_mps = Vec3(qvel);
  spin_radps = Vec3(qvel + 3);
}

Vec3 TrueState::imu_velocity_mps() const {
  return velocity_mps + orientation * spin_radps.cross(to_vec3(g1::kImuInPelvisM));
}

Sensors::Sensors(double scale, std::uint64_t seed)
    : scale_(scale),
      random_(seed),
      gyro_bias_radps_(random_.within<Vec3>(0.005 * scale)),
      accelerometer_bias_mps2_(random_.within<Vec3>(0.05 * scale)),
      torque_gain_(JointVector::Ones() + random_.within<JointVector>(0.1 * scale)) {}

void Sensors::draw_noise() {
  noise_.imu_orientation = rotation_from_vector(with_z(random_.within<Vec2>(0.05 * scale_), 0));
  noise_.gyro_radps = random_.within<Vec3>(0.5 * scale_);
  noise_.accelerometer_mps2 = random_.within<Vec3>(0.5 * scale_);
  noise_.q_rad = random_.within<JointVector>(0.05 * scale_);
  noise_.dq_radps = random_.within<JointVector>(2 * scale_);
  noise_.torque_nm = random_.within<JointVector>(2 * scale_);
}

RobotState Sensors::read(double time_s, const TrueState& truth) {
  if (time_s > noise_due_s_ - 1e-6) {
    draw_noise();
    noise_due_s_ = time_s + kNoiseHeldS;
  }
  const Vec3 velocity_mps = truth.imu_velocity_mps();
  const double dt_s = started_ ? time_s - last_time_s_ : 0;
  const Vec3 acceleration_mps2 = dt_s > 0 ? Vec3((velocity_mps - last_velocity_mps_) / dt_s) : Vec3::Zero();
  started_ = true;
  last_time_s_ = time_s;
  last_velocity_mps_ = velocity_mps;
  yaw_drift_rad_ += (truth.orientation * gyro_bias_radps_).z() * dt_s;

  RobotState state;
  state.time_s = time_s;
  state.imu_orientation = Eigen::AngleAxisd(yaw_drift_rad_, Vec3::UnitZ()) * truth.orientation * noise_.imu_orientation;
  state.gyro_radps = truth.spin_radps + gyro_bias_radps_ + noise_.gyro_radps;
  state.accelerometer_mps2 = truth.orientation.conjugate() * (acceleration_mps2 + kGravityMps2 * Vec3::UnitZ()) +
                             accelerometer_bias_mps2_ + noise_.accelerometer_mps2;
  state.q_rad = truth.q_rad + noise_.q_rad;
  state.dq_radps = truth.dq_radps + noise_.dq_radps;
  state.torque_nm = truth.torque_nm.cwiseProduct(torque_gain_) + noise_.torque_nm;
  return state;
}

}  // namespace hazardctl
