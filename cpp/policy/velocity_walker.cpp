#include "policy/velocity_walker.hpp"

#include <stdexcept>

#include "gait/step_planner.hpp"
#include "mapping/keep_out.hpp"

namespace hazardctl {
namespace {

constexpr int kMaxHistorySteps = 256;
constexpr double kPursuitM = 1.0, kHeadingGainPerS = 1.5;

// Along a route it heads for the centre line a little way on.
Vec3 command_for(const Goal& goal, const Estimate& estimate) {
  if (!wants_to_walk(goal, estimate.pelvis_m.head<2>())) return Vec3::Zero();
  if (goal.kind == Goal::Kind::kVelocity) return goal.velocity;
  const Pose2 route = goal.route.frame();
  const double aside_m = route.to_local(estimate.pelvis_m.head<2>()).y();
  const double error_rad = wrap_rad(route.yaw_rad() - std::atan2(aside_m, kPursuitM) - estimate.yaw_rad);
  return {goal.route.speed_mps * std::max(0.0, std::cos(error_rad)), 0,
          std::clamp(kHeadingGainPerS * error_rad, -0.5, 0.5)};
}

// The policy chooses its own steps, but knows nothing of walls, people, or ground that the user has ruled out.
bool way_is_barred(const FloorView& floor, const Estimate& estimate, const Vec3& command) {
  constexpr double kUnseenDepthM = 0.1;  // Less may be the shadow of a hazard.
  if (floor.field == nullptr || command.head<2>().isZero(0)) return false;
  const Pose2 pelvis(estimate.pelvis_m.head<2>(), estimate.yaw_rad);
  bool barred = false;
  for (const double ahead_m : {0.3, 0.45, 0.6}) {
    const FloorSample there = floor.at(pelvis.to_parent(ahead_m * command.head<2>().normalized()));
    barred |= there.barrier_m - there.ground_m > kTallM || there.seen_clearance_m < -kUnseenDepthM;
  }
  return barred;
}

}  // namespace

VelocityWalker::VelocityWalker(VelocitySpec spec) : spec_(std::move(spec)) {
  int oldest = 0;
  bool valid = spec_.outputs.size() <= g1::kJoints && spec_.sight_size >= 0;
  for (const VelocitySpec::Input& input : spec_.inputs) {
    valid &= input.signal >= 0 && input.signal < Signals::kSize && input.age >= 0 && input.age < kMaxHistorySteps;
    oldest = std::max(oldest, input.age);
  }
  for (const VelocitySpec::Output& output : spec_.outputs) valid &= output.joint >= 0 && output.joint < g1::kJoints;
  if (!valid) throw std::invalid_argument("it names a signal or a joint that does not exist, or over 256 past steps");
  frames_.resize(oldest + 1);
  observation_.resize(spec_.inputs.size() + spec_.sight_size);
}

void VelocityWalker::reset() {
  arms_ = Arms();
  last_action_.setZero();
  phase_turns_ = resting_s_ = 0;
  barred_ = parked_ = started_ = false;
}

void VelocityWalker::observe(double dt_s, const RobotState& state, const Estimate& estimate, const Goal& goal,
                             const FloorView& floor) {
  command_ = command_for(goal, estimate).cwiseMax(spec_.least_command).cwiseMin(spec_.greatest_command);
  barred_ = spec_.sight_size > 0 && way_is_barred(floor, estimate, command_);
  if (barred_) command_.setZero();
  resting_s_ = command_.isZero(0) ? resting_s_ + std::max(dt_s, 1e-3) : 0;
  arms_.follow(goal, spec_.default_pose_rad, dt_s);

  Frame frame;
  write_imu(frame, state, estimate);
  write_phase(frame, dt_s, command_);
  frame.segment<3>(Signals::kCommand) = command_;
  frame.segment<g1::kJoints>(Signals::kJointOffset) = arms_.policy_part(state.q_rad - spec_.default_pose_rad);
  frame.segment<g1::kJoints>(Signals::kJointSpeed) = arms_.policy_part(state.dq_radps);
  frame.segment<g1::kJoints>(Signals::kLastAction) = last_action_;
  if (!started_) std::fill(frames_.begin(), frames_.end(), frame);
  started_ = true;
  std::copy_backward(frames_.begin(), frames_.end() - 1, frames_.end());
  frames_.front() = frame;

  for (std::size_t i = 0; i < spec_.inputs.size(); ++i) {
    const VelocitySpec::Input& input = spec_.inputs[i];
    const double value = std::min(std::max(frames_[input.age][input.signal], input.lowest), input.highest);
    observation_[i] = static_cast<float>(value * input.scale);
  }
  Eigen::Map<Eigen::VectorXf> sight(observation_.data() + spec_.inputs.size(), spec_.sight_size);
  sees(floor) ? sight = *floor.sight : sight.setZero();
}

void VelocityWalker::write_imu(Frame& frame, const RobotState& state, const Estimate& estimate) const {
  Vec3 gyro_radps = state.gyro_radps;
  Vec3 down = state.imu_orientation.normalized().conjugate() * -Vec3::UnitZ();
  Vec3 velocity_mps = estimate.pelvis_rotation.transpose() * estimate.velocity_mps;
  for (int joint = g1::kWaistYaw; spec_.torso_imu && joint < g1::kLeftShoulderPitch; ++joint) {
    const Vec3 axis = Vec3::Unit(g1::kJointTable[joint].axis);
    const Quat child_from_parent = rotation_from_vector(-state.q_rad[joint] * axis);
    gyro_radps = child_from_parent * gyro_radps + state.dq_radps[joint] * axis;
    down = child_from_parent * down;
    velocity_mps = child_from_parent * velocity_mps;
  }
  frame.segment<3>(Signals::kGyro) = gyro_radps;
  frame.segment<3>(Signals::kGravity) = down;
  frame.segment<3>(Signals::kLinearVelocity) = velocity_mps;
}

void VelocityWalker::write_phase(Frame& frame, double dt_s, const Vec3& command) {
  using Resting = VelocitySpec::RestingPhase;
  const Resting now = command.norm() < spec_.resting_command ? spec_.resting_phase : Resting::kRuns;
  phase_turns_ = parked_ ? 0 : std::fmod(phase_turns_ + dt_s / spec_.gait_period_s, 1.0);
  parked_ = now == Resting::kParked;
  const Eigen::Array2d phases_rad = 2 * kPi * (parked_ ? Vec2(0.5, 0.5) : Vec2(phase_turns_, phase_turns_ + 0.5));
  const double shown = now == Resting::kHidden ? 0 : 1;
  frame.segment<2>(Signals::kPhaseSin) = shown * phases_rad.sin();
  frame.segment<2>(Signals::kPhaseCos) = shown * phases_rad.cos();
}

JointVector VelocityWalker::act(const float* action) {
  JointVector target_rad = spec_.default_pose_rad;
  for (std::size_t i = 0; i < spec_.outputs.size(); ++i) {
    const VelocitySpec::Output& output = spec_.outputs[i];
    last_action_[static_cast<Eigen::Index>(i)] = action[i];
    target_rad[output.joint] =
        std::min(std::max(output.offset_rad + output.scale_rad * action[i], output.lowest_rad), output.highest_rad);
  }
  return spec_.default_pose_rad + arms_.offset_rad() + arms_.policy_part(target_rad - spec_.default_pose_rad);
}

}  // namespace hazardctl
