// The loop runs on its own thread, but on a made-up clock, so that a busy machine cannot change what it does.
#include "control/control_loop.hpp"

#include <doctest/doctest.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>

#include "tests/fixtures.hpp"

namespace {
thread_local std::int64_t made_up_ns = 0;  // Zero on threads that keep the real time.
}

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" int __real_clock_gettime(clockid_t clock, timespec* time);
extern "C" int __wrap_clock_gettime(clockid_t clock, timespec* time) {
  if (made_up_ns == 0) return __real_clock_gettime(clock, time);
  *time = hazardctl::to_timespec(made_up_ns);
  return 0;
}
// NOLINTEND(bugprone-reserved-identifier)

namespace hazardctl {
namespace {

// All that lies outside the loop. A test touches it only while the loop waits for its next tick.
struct World {
  std::shared_ptr<Board> board = std::make_shared<Board>();
  RobotState state = test::standing_state(0);
  bool link_up = true;
  bool guard_lives = true;
  bool console_lives = false;
  bool rival_writes = false;
  bool estop_in_mid_tick = false;
  std::int64_t tick_takes_ns = 0;
  std::vector<Fault> holds;  // After each tick.
  JointCommand last_sent;
  int sent = 0;
  int damping_in_a_row = 0;

  std::mutex mutex;
  std::condition_variable changed;
  int ticks_left = 0;
  bool waiting = false;
  bool ended = false;
};

class MadeUpLink {
 public:
  explicit MadeUpLink(World& world) : world_(world) {}

  bool receive(RobotState& state, std::int64_t deadline_ns) {
    const std::int64_t now_ns = monotonic_ns();
    wait_for_turn();
    made_up_ns = arrival_ns_ = std::max(now_ns, world_.link_up ? arrival_ns_ + kTickPeriodNs : deadline_ns);
    if (world_.guard_lives) ++world_.board->guard_beats;
    if (world_.console_lives) world_.board->console_beat_ns = made_up_ns;
    if (world_.rival_writes) world_.board->rival_seen_ns = made_up_ns;
    if (!world_.link_up) return false;
    state = world_.state;
    state.time_s = static_cast<double>(made_up_ns) * 1e-9;
    return true;
  }
  std::int64_t arrival_ns() const { return arrival_ns_; }
  void send(const JointCommand& command) {
    made_up_ns += world_.tick_takes_ns;
    ++world_.sent;
    world_.last_sent = command;
    world_.damping_in_a_row = test::damps(command) ? world_.damping_in_a_row + 1 : 0;
  }

 private:
  void wait_for_turn() {
    std::unique_lock lock(world_.mutex);
    world_.holds.push_back(world_.board->hold);
    world_.waiting = true;
    if (world_.ticks_left == 0) world_.changed.notify_all();
    world_.changed.wait(lock, [&] { return world_.ticks_left > 0 || world_.ended; });
    world_.waiting = false;
    --world_.ticks_left;
    if (world_.ended) usleep(100);  // At real-time priority, a spinning loop could keep its owner from stopping it.
  }

  World& world_;
  std::int64_t arrival_ns_ = 0;
};

// Gives the emergency stop after the loop has looked for one, and before it sends.
struct InterruptingPolicy final : Inference {
  explicit InterruptingPolicy(World& world) : world(world) {}
  Answer run(const float* /*input*/, float* /*output*/) noexcept override {
    if (world.estop_in_mid_tick) world.board->estop(Fault::kControllerLost);
    return Answer::kReady;
  }
  int input_size() const override { return kObservationSize; }
  int output_size() const override { return kActionSize; }

  World& world;
};

struct Running : World {
  explicit Running(const Rules& rules = Rules::unattended(0))
      : loop(Controller({FootstepSpec(), std::make_shared<InterruptingPolicy>(*this)}, std::nullopt, rules),
             std::make_unique<MadeUpLink>(*this), board, {}, false, std::make_shared<MessageRing>(64'000, 0)) {
    run(0);
    run(10);
  }
  ~Running() { stop(); }

  void run(int ticks, const FloorSnapshot* floor = nullptr) {
    std::unique_lock lock(mutex);
    holds.clear();
    ticks_left = ticks;
    changed.notify_all();
    lock.unlock();
    // While it ticks, as the map's worker does.
    if (floor != nullptr) {
      loop.set_floor(*floor);
      loop.set_goal(test::at_velocity(0.3));
    }
    while (loop.pop_telemetry(telemetry)) refused_for = std::min(refused_for, telemetry.refused_for);
    lock.lock();
    changed.wait(lock, [&] { return ticks_left == 0 && waiting; });
  }
  int ms_to(Fault hold, int limit_ms) {
    run(limit_ms / 2);
    return 2 * static_cast<int>(std::find(holds.begin(), holds.end(), hold) - holds.begin() + 1);
  }
  const LoopTiming& stop() {
    std::unique_lock lock(mutex);
    ended = true;
    changed.notify_all();
    lock.unlock();
    return loop.stop();
  }

  Telemetry telemetry;
  Fault refused_for = Fault::kNone;
  ControlLoop<MadeUpLink> loop;
};

TEST_CASE("the loop walks on snapshots from another thread, and parts with damping") {
  Running running;
  FloorSnapshot floor = test::open_floor();
  floor.time_s = HUGE_VAL;
  for (int i = 0; i < 30; ++i) running.run(25, &floor);
  CHECK(running.telemetry.steps_taken >= 1);
  CHECK(running.damping_in_a_row == 0);
  CHECK(running.ms_to(Fault::kCommandLapsed, 200) <= 200);
  const LoopTiming& timing = running.stop();
  CHECK(running.damping_in_a_row >= 9);
  CHECK(running.board->closed.load());
  CHECK(timing.policy_compute.count() >= 86);
  CHECK(timing.wake_up.count() == timing.compute.count() + timing.policy_compute.count());
  CHECK(timing.tick_rate_hz() == doctest::Approx(500));
}

TEST_CASE("the loop takes a leg's target up once, so one that came too early moves nothing") {
  Rules rules = Rules::unattended(0);
  rules.starts_itself = false;
  rules.calibrating = true;
  Running running(rules);
  running.state = test::standing_state(0, 0);
  running.loop.pose_left_leg(LegVector::Zero());
  for (const OperatorAction action : {OperatorAction::kConfirmHanging, OperatorAction::kStandUp}) {
    running.loop.act(action);
    running.run(20);
  }
  CHECK(running.last_sent.q_rad.isApprox(running.state.q_rad));
  running.loop.pose_left_leg(LegVector::Zero());
  running.run(50);
  CHECK(running.last_sent.q_rad[g1::kKnee] == doctest::Approx(running.state.q_rad[g1::kKnee] - 0.05));
}

TEST_CASE("the loop sends nothing while passive or in a dry run, not even when it ends") {
  for (const bool dry_run : {false, true}) {
    Rules rules = Rules::unattended(0);
    rules.dry_run = rules.starts_itself = dry_run;
    Running running(rules);
    CHECK(running.board->mode.load() == (dry_run ? Mode::kBalancing : Mode::kPassive));
    running.stop();
    CHECK(running.sent == 0);
    CHECK_FALSE(running.board->commanding.load());
  }
}

TEST_CASE("report 12: on a dead link the loop keeps ticking, damps within 100 ms, and stays damped when it is back") {
  Running running;
  running.link_up = false;
  CHECK(running.ms_to(Fault::kStateLost, 100) <= 98);  // The first silent tick waits 1 ms more.
  running.link_up = true;
  running.run(50);
  CHECK(running.damping_in_a_row > 50);
  CHECK(running.board->stop_to_keep.load() == Fault::kStateLost);
  CHECK(running.stop().silent_ticks >= 45);
}

TEST_CASE("the loop meets the deadlines of what it learns from the board") {
  Running running;
  const auto check = [&](Fault fault, int earliest_ms, int latest_ms) {
    const int ms = running.ms_to(fault, latest_ms);
    CHECK(ms >= earliest_ms);
    CHECK(ms <= latest_ms);
  };
  SUBCASE("a silent console") {
    running.console_lives = true;
    running.run(1);
    running.console_lives = false;
    check(Fault::kConsoleSilent, 280, 300);
  }
  SUBCASE("a dead guard") {
    running.guard_lives = false;
    check(Fault::kGuardLost, 180, 200);
  }
  SUBCASE("stop") {
    running.board->stop_wanted = true;
    check(Fault::kStop, 2, 2);
  }
  SUBCASE("report 2: a rival that appears after arming") {
    running.rival_writes = true;
    check(Fault::kRivalWriter, 2, 2);
  }
}

TEST_CASE("report 11: ticks that take 2.6 ms miss over a fifth of the states, and stand the robot; 2.4 ms do not") {
  for (const std::int64_t tick_takes_ns : {2'400'000, 2'600'000}) {
    Running running;
    running.tick_takes_ns = tick_takes_ns;
    running.run(385);
    CHECK(running.board->hold.load() == (tick_takes_ns > 2'500'000 ? Fault::kOverruns : Fault::kNone));
  }
}

TEST_CASE("ticks as late as those stand no robot once lateness is excused") {
  Running running;
  running.loop.excuse_lateness();
  running.tick_takes_ns = 2'600'000;
  running.run(385);
  CHECK(running.board->hold.load() == Fault::kNone);
}

TEST_CASE("no stiff command follows the latch, even from a tick that began before it") {
  Running running;
  running.estop_in_mid_tick = true;
  running.run(1);
  CHECK(running.board->mode.load() == Mode::kBalancing);
  CHECK(running.damping_in_a_row == 1);
  CHECK(running.ms_to(Fault::kControllerLost, 2) == 2);
}

TEST_CASE("a reset clears only the stop that came before it, and lets no earlier order through") {
  Running running;
  running.board->reset_wanted = true;
  running.board->estop(Fault::kEstop);
  running.run(5);
  running.run(0);
  CHECK(running.board->latched());
  CHECK(running.refused_for == Fault::kEstop);

  running.loop.act(OperatorAction::kStandUp);
  running.board->reset_wanted = true;
  running.run(5);
  CHECK_FALSE(running.board->latched());
  CHECK(running.damping_in_a_row == 10);
  running.loop.act(OperatorAction::kStandUp);
  running.run(5);
  CHECK(running.board->mode.load() == Mode::kHolding);
}

}  // namespace
}  // namespace hazardctl
