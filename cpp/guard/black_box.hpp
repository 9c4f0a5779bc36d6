// The last seconds, kept where they outlive the control process, and written to a file at each stop.
#pragma once

#include <atomic>
#include <string>

#include "robot/state.hpp"
#include "safety/supervisor.hpp"

namespace hazardctl {

inline constexpr std::array<const char*, 6> kModeNames = {"passive", "damped",    "standing_up",
                                                          "holding", "balancing", "settling"};
inline constexpr std::array<const char*, 7> kReactionNames = {"refuse",          "wait", "stand", "hold_pose", "settle",
                                                              "settle_urgently", "damp"};

// Whether anyone could wonder about this stop. It then gets a stop file, and its seconds stay in the recording.
inline bool worth_keeping(Fault hold, Mode mode_before) {
  return mode_before >= Mode::kStandingUp && hold != Fault::kNone && info(hold).reaction >= Reaction::kStand &&
         hold != Fault::kDampRequested && hold != Fault::kTerminated;
}

class BlackBox {
 public:
  // From the loop. Takes one state every 2 ms.
  void add(const RobotState& state, const JointCommand& command, Mode mode, Fault hold) noexcept;

  // From any process. Returns the new file's path, or nothing, and no file, if it could not be written whole.
  std::optional<std::string> keep(const std::string& folder, Fault fault) const;

 private:
  static constexpr std::size_t kSamples = 2048;

  struct Sample {
    double time_s;
    Mode mode;
    Fault hold;
    std::uint16_t buttons;
    std::array<float, 10 + 4 * g1::kJoints> values;
  };

  std::array<Sample, kSamples> samples_{};
  std::atomic<std::uint64_t> written_{0};
  double newest_s_ = 0;
};

}  // namespace hazardctl
