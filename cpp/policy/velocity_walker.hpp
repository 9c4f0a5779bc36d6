// Everything round a policy that follows a velocity: another tool's, which is blind, or one of the paper's.
#pragma once

#include <vector>

#include "estimation/estimator.hpp"
#include "gait/floor_view.hpp"
#include "gait/goal.hpp"
#include "policy/arms.hpp"
#include "realtime/archive.hpp"

namespace hazardctl {

// Where each quantity that such a policy may see starts in a frame. Joints are in the order of Unitree's SDK.
struct Signals {
  static constexpr int kGyro = 0, kGravity = 3, kLinearVelocity = 6, kCommand = 9;
  static constexpr int kPhaseSin = 12, kPhaseCos = 14;  // The left leg's, then the right's, half a turn on.
  static constexpr int kJointOffset = 16;               // From the default pose.
  static constexpr int kJointSpeed = kJointOffset + g1::kJoints;
  static constexpr int kLastAction = kJointSpeed + g1::kJoints;  // As the network gave it, in its own order.
  static constexpr int kSize = kLastAction + g1::kJoints;
};

struct VelocitySpec {
  // One of the network's inputs: a signal as it was `age` steps ago, clipped and then scaled.
  struct Input {
    int signal = 0;
    int age = 0;
    double scale = 1;
    double lowest = 0;
    double highest = 0;
  };
  // One of its outputs. The joint's target is the offset plus the scaled action, clipped.
  struct Output {
    int joint = 0;
    double scale_rad = 0;
    double offset_rad = 0;
    double lowest_rad = 0;
    double highest_rad = 0;
  };
  // While the command is under `resting_command`, the gait's phase may run on, show as zeros, or wait at half a turn.
  enum class RestingPhase : std::uint8_t { kRuns, kHidden, kParked };

  JointVector kp = JointVector::Zero();
  JointVector kd = JointVector::Zero();
  JointVector default_pose_rad = JointVector::Zero();
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  double period_s = 0.02;
  double gait_period_s = 1;
  RestingPhase resting_phase = RestingPhase::kRuns;
  double resting_command = 0;
  Vec3 least_command = Vec3::Zero();
  Vec3 greatest_command = Vec3::Zero();
  bool torso_imu = false;  // Worked out from the pelvis's IMU and the waist's joints.
  int sight_size = 0;      // The floor's `sight` follows the inputs, or zeros while it has none.
};

class VelocityWalker {
 public:
  // Throws std::invalid_argument for a signal, an age or a joint that does not exist.
  explicit VelocityWalker(VelocitySpec spec);

  void reset();
  void observe(double dt_s, const RobotState& state, const Estimate& estimate, const Goal& goal,
               const FloorView& floor = {});
  const std::vector<float>& observation() const { return observation_; }
  JointVector act(const float* action);

  const VelocitySpec& spec() const { return spec_; }
  const Arms& arms() const { return arms_; }
  const Vec3& command() const { return command_; }
  bool sees(const FloorView& floor) const { return floor.sight != nullptr && floor.sight->size() == spec_.sight_size; }
  bool barred() const { return barred_; }  // It stands, since the map forbids the way that it was told to go.
  bool stepping() const { return resting_s_ == 0; }
  double resting_s() const { return resting_s_; }  // Since the command fell to zero.

  // For a snapshot: every member that changes, but for the observation, which is made anew each time.
  void keep(Archive& archive) {
    archive.each(frames_);
    archive.plain(arms_, last_action_, command_, phase_turns_, resting_s_, barred_, parked_, started_);
  }

 private:
  using Frame = Eigen::Matrix<double, Signals::kSize, 1>;

  void write_imu(Frame& frame, const RobotState& state, const Estimate& estimate) const;
  void write_phase(Frame& frame, double dt_s, const Vec3& command);

  VelocitySpec spec_;
  std::vector<Frame> frames_;  // Newest first.
  std::vector<float> observation_;
  Arms arms_;
  JointVector last_action_ = JointVector::Zero();
  Vec3 command_ = Vec3::Zero();
  double phase_turns_ = 0;
  double resting_s_ = 0;
  bool barred_ = false;
  bool parked_ = false;
  bool started_ = false;
};

}  // namespace hazardctl
