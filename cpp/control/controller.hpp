// The whole controller. It touches no clock, socket or file, so the robot, the benchmark and training all run it.
#pragma once

#include <memory>

#include "policy/inference.hpp"
#include "policy/walker.hpp"

namespace hazardctl {

enum class Mode : std::uint8_t { kDamped, kStandingUp, kStanding, kWalking };

// Why the robot is not doing as its goal says. The first group damps and latches; the second stands while it lasts.
enum class Hold : std::uint8_t {
  kNone,
  kDampRequested,
  kFalling,
  kStateLost,
  kPolicyFailed,
  kEstimateInvalid,
  kMapStale,
  kNoSafeStep,
};

enum class Request : std::uint8_t { kNone, kStandUp, kDamp };

struct Inputs {
  RobotState state;
  double silence_s = 0;  // Wall time since `state` arrived.
  Request request = Request::kNone;
  Goal goal;
  FloorView floor;
};

constexpr double kStandUpDurationS = 2;

class Controller {
 public:
  // Without a policy, the caller plays it: see `sense`.
  explicit Controller(const FootstepSpec& spec, std::shared_ptr<Inference> policy = nullptr,
                      double stand_up_duration_s = kStandUpDurationS);

  const JointCommand& tick(const Inputs& inputs) noexcept;

  // The parts of a tick, for training, which runs one network over many controllers. Where `sense` returns true,
  // `act` takes the network's answer to `walker().observation()`.
  bool sense(const Inputs& inputs) noexcept;
  void act(const Action& action) noexcept;
  const JointCommand& command() noexcept;

  Mode mode() const { return mode_; }
  Hold hold() const { return hold_; }
  bool balancing() const { return mode_ == Mode::kStanding || mode_ == Mode::kWalking; }
  bool ran_policy() const { return ran_policy_; }
  const RobotState& state() const { return state_; }  // The last sound one, with its legs filtered.
  const Estimate& estimate() const { return estimator_.estimate(); }
  const Walker& walker() const { return walker_; }

 private:
  bool take_state(const Inputs& inputs);
  void stand_up();
  bool balance(const Inputs& inputs);
  void damp(Hold cause);

  std::shared_ptr<Inference> policy_;
  double stand_up_duration_s_;
  JointFilter joint_filter_;
  Estimator estimator_;
  Walker walker_;
  Mode mode_ = Mode::kDamped;
  Hold hold_ = Hold::kNone;
  RobotState state_;
  JointVector ramp_from_rad_ = JointVector::Zero();
  JointVector target_rad_ = JointVector::Zero();
  JointCommand command_;
  double ramp_start_s_ = 0;
  double policy_due_s_ = 0;
  double policy_ran_s_ = 0;
  int bad_states_ = 0;
  int bad_actions_ = 0;
  bool ran_policy_ = false;
};

}  // namespace hazardctl
