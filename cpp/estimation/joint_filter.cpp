#include "estimation/joint_filter.hpp"

namespace hazardctl {
namespace {

constexpr double kGoodEncoderRad = 0.003;
constexpr double kCommandDelayS = 0.004;
constexpr double kTorqueNoiseNm = 1.2;
constexpr double kSpeedErrorShare = 0.08;  // Mostly from not knowing the delay.
constexpr double kSaturatedErrorRadps = 4;
constexpr double kSpeedNoisePerS = 40;  // Of a reported speed, for each radian of its angle's noise.

}  // namespace

void JointFilter::apply(RobotState& state, const JointCommand& command) {
  const double dt_s = state.time_s - time_s_.value_or(state.time_s);
  time_s_ = state.time_s;
  double stray_rad2 = 0;
  for (std::size_t i = 0; i < joints_.size(); ++i) {
    const auto index = static_cast<Eigen::Index>(i);
    stray_rad2 += square(state.q_rad[index] - joints_[i].last_reading_rad - state.dq_radps[index] * dt_s);
    joints_[i].last_reading_rad = state.q_rad[index];
  }
  // After a gap, nothing is known of what the motors did.
  const bool continuous = dt_s > 0 && dt_s < 0.75 * JitterMeter::kNoiseLastsS;
  if (continuous) jitter_.add(stray_rad2 / static_cast<double>(joints_.size()), dt_s);
  const double noise_rad = jitter_.deviation_rad();
  const double still_late = std::exp(-dt_s / kCommandDelayS);

  for (std::size_t i = 0; i < joints_.size(); ++i) {
    const auto index = static_cast<Eigen::Index>(i);
    Joint& joint = joints_[i];
    const double kp = command.kp[index];
    const double kd = command.kd[index];
    if (!continuous || noise_rad < kGoodEncoderRad || kp == 0) {
      joint = {{state.q_rad[index], 0, 0},
               Joint().covariance,
               kp == 0 ? state.q_rad[index] : command.q_rad[index],
               state.q_rad[index]};
      continue;
    }
    const double behind_rad = joint.target_rad - command.q_rad[index];
    const double target_rad = command.q_rad[index] + behind_rad * (1 - still_late) * kCommandDelayS / dt_s;
    joint.target_rad = command.q_rad[index] + behind_rad * still_late;

    // One implicit step of the law.
    const double torque_nm = state.torque_nm[index];
    const double resistance = kd * (1 + joint.mean[2]) + kp * dt_s;
    const double speed_radps = (kp * (target_rad - joint.mean[0]) - (1 + joint.mean[1]) * torque_nm) / resistance;
    const bool saturated = std::abs(torque_nm) > 0.78 * g1::kJointTable[i].torque_limit_nm;
    const double speed_variance = square(kTorqueNoiseNm / resistance) + square(kSpeedErrorShare * speed_radps) +
                                  (saturated ? square(kSaturatedErrorRadps) : 0);
    const Vec3 slopes = Vec3::UnitX() - dt_s / resistance * Vec3(kp, torque_nm, kd * speed_radps);
    const Vec3 spread = joint.covariance * slopes;
    joint.covariance.col(0) = spread;
    joint.covariance.row(0) = spread;
    joint.covariance(0, 0) = slopes.dot(spread) + speed_variance * JitterMeter::kNoiseLastsS * dt_s;
    joint.mean[0] += speed_radps * dt_s;

    const Vec3 cross = joint.covariance.col(0);
    const Vec3 gain = cross / (cross[0] + jitter_.density_rad2s() / dt_s);
    joint.mean += gain * (state.q_rad[index] - joint.mean[0]);
    joint.mean.tail<2>() = joint.mean.tail<2>().cwiseMax(-0.4).cwiseMin(0.4);
    joint.covariance -= gain * cross.transpose();
    joint.covariance.diagonal().tail<2>().array() += 1e-4 * dt_s;

    const double trust = 1 / (1 + speed_variance / square(kSpeedNoisePerS * noise_rad));
    state.q_rad[index] = joint.mean[0];
    state.dq_radps[index] += trust * (speed_radps - state.dq_radps[index]);
  }
}

}  // namespace hazardctl
