// Runs the controller against a robot in real time, on a thread of its own.
#pragma once

#include <thread>

#include "control/telemetry.hpp"
#include "gait/floor_snapshot.hpp"
#include "realtime/clock.hpp"
#include "realtime/histogram.hpp"
#include "realtime/privileges.hpp"
#include "realtime/ring.hpp"
#include "realtime/triple_buffer.hpp"

namespace hazardctl {

constexpr int kLoopPriority = 80;
constexpr std::int64_t kTickPeriodNs = 2'000'000;

// Counted while the robot balances.
struct LoopTiming {
  Histogram wake_up;         // From a state's arrival to the start of its tick.
  Histogram compute;         // Of a tick that does not run the policy,
  Histogram policy_compute;  // and of one that does.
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
  ControlLoop(Controller controller, std::unique_ptr<Link> link)
      : controller_(std::move(controller)), link_(std::move(link)), thread_([this] { run(); }) {}
  ~ControlLoop() { stop(); }
  ControlLoop(const ControlLoop&) = delete;
  ControlLoop& operator=(const ControlLoop&) = delete;

  void request(Request request) {
    if (request_ != Request::kDamp) request_ = request;
  }
  void set_goal(const Goal& goal) {
    goals_.back() = goal;
    goals_.publish();
  }
  void set_floor(FloorSnapshot floor) {
    floors_.back() = std::move(floor);
    floors_.publish();
  }
  bool pop_telemetry(Telemetry& telemetry) { return telemetry_.pop(telemetry); }

  // Leaves the robot damped.
  const LoopTiming& stop() {
    request(Request::kDamp);
    stopping_ = true;
    if (thread_.joinable()) thread_.join();
    return timing_;
  }

 private:
  static constexpr int kPartingTicks = 10;  // One damping message could be lost.
  static constexpr std::int64_t kLateStateNs = kTickPeriodNs / 2;
  static constexpr double kTelemetryPeriodS = 0.0095;

  void run() noexcept {
    timing_.realtime_priority = request_realtime(kLoopPriority);
    timing_.memory_locked = lock_memory();
    std::int64_t deadline_ns = monotonic_ns() + kTickPeriodNs;
    bool heard = false;
    for (int parting = 0; parting < kPartingTicks; parting += stopping_ ? 1 : 0) {
      const bool fresh = link_->receive(inputs_.state, deadline_ns);
      const std::int64_t start_ns = monotonic_ns();
      // Silence is counted in ticks, and the schedule restarts after an overrun: a pause of the whole machine is then
      // neither a fault nor followed by a burst.
      inputs_.silence_s = fresh ? 0 : inputs_.silence_s + kTickPeriodNs * 1e-9;
      deadline_ns = fresh ? start_ns + kTickPeriodNs + kLateStateNs
                          : std::max(deadline_ns, start_ns - kLateStateNs) + kTickPeriodNs;
      heard = heard || fresh;
      if (heard) tick(fresh, start_ns);
    }
  }

  void tick(bool fresh, std::int64_t start_ns) noexcept {
    goals_.refresh();
    floors_.refresh();
    inputs_.request = request_;
    inputs_.goal = goals_.front();
    inputs_.floor = floors_.front().view(inputs_.goal);
    const Mode mode_before = controller_.mode();
    const JointCommand& command = controller_.tick(inputs_);
    const std::int64_t computed_ns = monotonic_ns();
    link_->send(command);

    if (controller_.mode() != mode_before || std::abs(controller_.state().time_s - reported_s_) > kTelemetryPeriodS) {
      reported_s_ = controller_.state().time_s;
      telemetry_.push(telemetry_of(controller_));
    }
    if (!controller_.balancing()) return;
    if (!fresh) {
      ++timing_.silent_ticks;
      return;
    }
    timing_.wake_up.record(start_ns - link_->arrival_ns());
    (controller_.ran_policy() ? timing_.policy_compute : timing_.compute).record(computed_ns - start_ns);
    if (timing_.first_ns == 0) timing_.first_ns = start_ns;
    timing_.last_ns = start_ns;
  }

  Controller controller_;
  std::unique_ptr<Link> link_;
  Inputs inputs_;
  LoopTiming timing_;
  double reported_s_ = 0;
  TripleBuffer<Goal> goals_;
  TripleBuffer<FloorSnapshot> floors_;
  Ring<Telemetry, 512> telemetry_;
  std::atomic<Request> request_{Request::kNone};
  std::atomic<bool> stopping_{false};
  std::thread thread_;  // Last, since it starts at once.
};

}  // namespace hazardctl
