// The shared memory in which the control process, the guard and the stop commands meet. Nothing here takes a lock, so
// a process that dies or freezes blocks nobody.
#pragma once

#include <memory>

#include "guard/black_box.hpp"
#include "link/dds_api.hpp"
#include "link/link_config.hpp"

namespace hazardctl {

struct Board {
  using Text = std::array<char, 1024>;
  static constexpr std::int64_t kNever = INT64_MIN / 2;  // Any time can be measured from it without overflow.

  bool latched() const noexcept { return estops != estops_cleared; }
  void estop(Fault cause) noexcept {
    if (!latched()) estop_cause = cause;
    ++estops;
  }

  // From the loop, at each tick. It is also the heartbeat.
  void show(Mode mode_now, Fault hold_now, double robot_time_now_s) noexcept {
    mode = mode_now;
    hold = hold_now;
    robot_time_s = robot_time_now_s;
    ++control_beats;
  }

  // Asks for the black box to be kept, if it is worth it.
  void announce(Fault fault, Mode mode_before = Mode::kStandingUp) noexcept {
    if (worth_keeping(fault, mode_before)) stop_to_keep = fault;
  }
  void keep_announced_stop();

  LinkConfig link() const;

  // Fixed before the guard starts.
  Text dds_library{};
  Text interface{};
  Text stops_folder{};
  int domain = 0;
  int control_pid = 0;
  bool dry_run = false;
  dds::Guid control_writer{};

  // A reset clears only the stops that it has seen, so one that comes in the same moment stays.
  std::atomic<std::uint32_t> estops{0};
  std::atomic<std::uint32_t> estops_cleared{0};
  std::atomic<Fault> estop_cause{Fault::kEstop};
  std::atomic<bool> stop_wanted{false};
  std::atomic<bool> reset_wanted{false};
  std::atomic<std::int64_t> console_beat_ns{0};  // Zero without a console.

  // The control process's.
  std::atomic<std::uint64_t> control_beats{0};
  std::atomic<Mode> mode{Mode::kPassive};
  std::atomic<Fault> hold{Fault::kNone};
  std::atomic<double> robot_time_s{0};
  std::atomic<bool> commanding{false};
  std::atomic<bool> closed{false};  // The guard is no longer needed.
  std::atomic<Fault> stop_to_keep{Fault::kNone};
  BlackBox black_box;

  // The guard's.
  std::atomic<std::uint64_t> guard_beats{0};
  std::atomic<std::int64_t> damped_since_ns{kNever};  // Of the unbroken run of damping commands, to a live robot.
  std::atomic<std::int64_t> damped_seen_ns{kNever};
  std::atomic<std::int64_t> rival_seen_ns{kNever};
  Text rival{};
  Text last_stop_file{};
  std::atomic<std::uint32_t> stops_kept{0};
  std::atomic<std::uint32_t> stops_dropped{0};
};

void set_text(Board::Text& text, const std::string& value);

// A board in a file. Each of its two owners holds a kernel lock on it, which shows that they live.
class BoardFile {
 public:
  enum Role : std::uint8_t { kControl, kGuard };

  // Both throw std::runtime_error. Creating fails while a control process holds the path, and dismisses a lone guard.
  static std::shared_ptr<BoardFile> create(const std::string& path, const LinkConfig& link, bool dry_run,
                                           const std::string& stops_folder);
  explicit BoardFile(std::string path, bool blank = false);
  ~BoardFile();
  BoardFile(const BoardFile&) = delete;
  BoardFile& operator=(const BoardFile&) = delete;

  Board& board() const { return *board_; }
  bool take(Role role);
  bool is_taken(Role role) const;  // By anyone but this object.
  void remove() const;             // Unless another board has taken the path.

 private:
  std::string path_;
  int descriptor_;
  Board* board_ = nullptr;
};

}  // namespace hazardctl
