// Runs the controller against a robot in real time, on a thread of its own.
#pragma once

#include <thread>

#include "control/loop_watch.hpp"
#include "control/telemetry.hpp"
#include "gait/floor_snapshot.hpp"
#include "guard/board.hpp"
#include "realtime/clock.hpp"
#include "realtime/histogram.hpp"
#include "realtime/privileges.hpp"
#include "realtime/ring.hpp"
#include "realtime/signals.hpp"
#include "realtime/triple_buffer.hpp"
#include "recording/tap.hpp"

namespace hazardctl {

constexpr int kLoopPriority = 80;

// Counted while the robot balances.
struct LoopTiming {
  Histogram wake_up;         // From a state's arrival to the start of its tick.
  Histogram compute;         // Of a tick that does not run the policy,
  Histogram policy_compute;  // and of one that does.
  Histogram whole_tick;      // Of either kind, with the sending and the recording that follow.
  std::int64_t first_ns = 0;
  std::int64_t last_ns = 0;
  std::int64_t silent_ticks = 0;  // Started by the deadline, for want of a state.
  bool realtime_priority = false;
  bool memory_locked = false;

  double tick_rate_hz() const {
    return last_ns > first_ns ? static_cast<double>(wake_up.count() - 1) * 1e9 / static_cast<double>(last_ns - first_ns)
                              : 0;
  }
};

// `Link` is RobotLink, or a stand-in for it in tests. The other methods are for one thread at a time.
template <class Link>
class ControlLoop {
 public:
  ControlLoop(Controller controller, std::unique_ptr<Link> link, std::shared_ptr<Board> board, FaultSet alarms,
              bool needs_realtime, const std::shared_ptr<MessageRing>& recording = nullptr)
      : controller_(std::move(controller)),
        tap_(recording ? std::make_optional<Tap>(recording, controller_) : std::nullopt),
        link_(std::move(link)),
        board_(std::move(board)),
        needs_realtime_(needs_realtime),
        alarms_(alarms.bits()),
        thread_([this] { run(); }) {}
  ~ControlLoop() { stop(); }
  ControlLoop(const ControlLoop&) = delete;
  ControlLoop& operator=(const ControlLoop&) = delete;

  void act(OperatorAction action) { action_ = action; }
  void set_alarm(Fault fault, bool raised) {
    const std::uint64_t bit = FaultSet{fault}.bits();
    raised ? alarms_ |= bit : alarms_ &= ~bit;
  }
  // For a simulator that waits for each reply, so that a late tick does no harm and is no overrun.
  void excuse_lateness() { lateness_excused_ = true; }
  // A goal that moves the robot lapses unless it is set again and again.
  void set_goal(const Goal& goal) {
    goals_.back() = goal;
    goals_.publish();
  }
  void pose_left_leg(const LegVector& target_rad) {
    leg_targets_.back() = target_rad;
    leg_targets_.publish();
  }
  // The ticks that use it record its `number`.
  void set_floor(FloorSnapshot floor, std::uint32_t number = 0) {
    floors_.back() = {std::move(floor), number};
    floors_.publish();
  }
  bool pop_telemetry(Telemetry& telemetry) { return telemetry_.pop(telemetry); }
  const Link& link() const { return *link_; }

  // Leaves the robot damped, unless nothing has been sent to it.
  const LoopTiming& stop() {
    set_alarm(Fault::kDampRequested, true);
    stopping_ = true;
    if (thread_.joinable()) thread_.join();
    return timing_;
  }

 private:
  struct NumberedFloor {
    FloorSnapshot floor;
    std::uint32_t number = 0;
  };

  static constexpr int kPartingTicks = 10;  // One damping message could be lost.
  static constexpr std::int64_t kLateStateNs = kTickPeriodNs / 2;
  static constexpr std::int64_t kTelemetryWithinNs = 50'000'000;
  static constexpr std::int64_t kConsoleSilentNs = 290'000'000, kRivalLingersNs = 500'000'000;
  static constexpr double kTelemetryPeriodS = 0.0095;

  void run() noexcept {
    timing_.realtime_priority = request_realtime(kLoopPriority);
    timing_.memory_locked = lock_memory();
    set_alarm(Fault::kNoRealtime, needs_realtime_ && !timing_.realtime_priority);
    std::int64_t last_start_ns = monotonic_ns();
    std::int64_t deadline_ns = last_start_ns + kTickPeriodNs;
    for (int parting = 0; parting < kPartingTicks; parting += stopping_ ? 1 : 0) {
      // The deadline has slack for a late state, in which a loop could lose half of its ticks unseen.
      const std::int64_t overrun_ns = monotonic_ns() - last_start_ns - kTickPeriodNs;
      const bool fresh = link_->receive(inputs_.state, deadline_ns);
      const std::int64_t start_ns = monotonic_ns();
      const std::int64_t late_ns = lateness_excused_ ? 0 : std::max(start_ns - deadline_ns, overrun_ns);
      watch_.update(start_ns - last_start_ns, late_ns, inputs_.state.time_s, board_->guard_beats);
      last_start_ns = start_ns;
      // Silence is counted in ticks, and the schedule restarts after an overrun: a pause of the whole machine is then
      // neither a fault nor followed by a burst.
      inputs_.silence_s = fresh ? 0 : inputs_.silence_s + kTickPeriodNs * 1e-9;
      deadline_ns = fresh ? start_ns + kTickPeriodNs + kLateStateNs
                          : std::max(deadline_ns, start_ns - kLateStateNs) + kTickPeriodNs;
      tick(fresh, start_ns);
    }
    board_->closed = true;
  }

  void tick(bool fresh, std::int64_t start_ns) noexcept {
    const std::uint32_t estops = board_->estops;
    gather(estops, start_ns);
    const Mode mode_before = controller_.mode();
    const Fault hold_before = controller_.hold();
    const JointCommand& command = controller_.tick(inputs_);
    const std::int64_t computed_ns = monotonic_ns();
    const Supervisor& supervisor = controller_.supervisor();
    if (supervisor.accepted() == OperatorAction::kReset && !supervisor.stiff()) board_->estops_cleared = estops;
    using Sent = TickRecord::Sent;
    Sent sent = Sent::kNothing;
    if (supervisor.mode() != Mode::kPassive && !controller_.rules().dry_run) {
      board_->commanding = true;
      sent = board_->latched() ? Sent::kDampingInstead : Sent::kCommand;
      link_->send(sent == Sent::kCommand ? command : damping_command());
    }

    if (fresh) board_->black_box.add(inputs_.state, command, supervisor.mode(), supervisor.hold());
    if (supervisor.hold() != hold_before) board_->announce(supervisor.hold(), mode_before);
    board_->show(supervisor.mode(), supervisor.hold(), inputs_.state.time_s);
    const bool news = supervisor.mode() != mode_before || supervisor.hold() != hold_before ||
                      supervisor.refused_for() != Fault::kNone;
    const bool reports = news || std::abs(controller_.state().time_s - reported_s_) > kTelemetryPeriodS ||
                         start_ns - reported_ns_ > kTelemetryWithinNs;
    if (reports) {
      reported_s_ = controller_.state().time_s;
      reported_ns_ = start_ns;
      telemetry_.push(telemetry_of(controller_));
    }
    if (tap_) {
      TickRecord record;
      record.inputs = inputs_;
      record.map_number = floors_.front().number;
      record.take_outcome(controller_, command);
      record.sent = sent;
      record.wake_up_ns = fresh ? start_ns - link_->arrival_ns() : 0;
      record.compute_ns = computed_ns - start_ns;
      tap_->add(record, controller_, start_ns, reports);
    }
    if (controller_.balancing()) count(fresh, start_ns, computed_ns);
  }

  void gather(std::uint32_t estops, std::int64_t now_ns) noexcept {
    floors_.refresh();
    inputs_.goal_renewed = goals_.refresh();
    inputs_.goal = goals_.front();
    inputs_.floor = floors_.front().floor.view(controller_.operator_watch().goal());
    inputs_.left_leg_rad.reset();
    if (leg_targets_.refresh()) inputs_.left_leg_rad = leg_targets_.front();
    inputs_.action = action_.exchange(OperatorAction::kNone);
    // It displaces the other action, which was given while latched and must not run once the latch is gone.
    if (board_->reset_wanted.exchange(false)) inputs_.action = OperatorAction::kReset;
    inputs_.alarms = FaultSet(alarms_) | watch_.faults(controller_.rules().hardware);
    inputs_.alarms.add(board_->estop_cause, estops != board_->estops_cleared);
    inputs_.alarms.add(Fault::kStop, board_->stop_wanted.exchange(false));
    inputs_.alarms.add(Fault::kTerminated, told_to_exit());
    inputs_.alarms.add(Fault::kRivalWriter, now_ns - board_->rival_seen_ns < kRivalLingersNs);
    const std::int64_t beat_ns = board_->console_beat_ns;
    inputs_.console = beat_ns == 0                          ? Console::kAbsent
                      : now_ns - beat_ns < kConsoleSilentNs ? Console::kAlive
                                                            : Console::kSilent;
  }

  void count(bool fresh, std::int64_t start_ns, std::int64_t computed_ns) noexcept {
    if (!fresh) {
      ++timing_.silent_ticks;
      return;
    }
    timing_.wake_up.record(start_ns - link_->arrival_ns());
    (controller_.balancer().acted() ? timing_.policy_compute : timing_.compute).record(computed_ns - start_ns);
    timing_.whole_tick.record(monotonic_ns() - start_ns);
    if (timing_.first_ns == 0) timing_.first_ns = start_ns;
    timing_.last_ns = start_ns;
  }

  Controller controller_;
  std::optional<Tap> tap_;
  std::unique_ptr<Link> link_;
  std::shared_ptr<Board> board_;
  bool needs_realtime_;
  Inputs inputs_;
  LoopWatch watch_;
  LoopTiming timing_;
  double reported_s_ = 0;
  std::int64_t reported_ns_ = 0;
  TripleBuffer<Goal> goals_;
  TripleBuffer<LegVector> leg_targets_{LegVector::Zero()};
  TripleBuffer<NumberedFloor> floors_;
  Ring<Telemetry, 512> telemetry_;
  std::atomic<OperatorAction> action_{OperatorAction::kNone};
  std::atomic<std::uint64_t> alarms_;
  std::atomic<bool> lateness_excused_{false};
  std::atomic<bool> stopping_{false};
  std::thread thread_;  // Last, since it starts at once.
};

}  // namespace hazardctl
