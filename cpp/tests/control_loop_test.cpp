#include "control/control_loop.hpp"

#include <doctest/doctest.h>

#include "tests/fixtures.hpp"

namespace hazardctl {
namespace {

struct Wire {
  std::atomic<bool> cut{false};
  std::atomic<bool> stiff{false};
};

class StandingRobot {
 public:
  explicit StandingRobot(Wire& wire) : wire_(wire) {}

  bool receive(RobotState& state, std::int64_t deadline_ns) {
    sleep_until_ns(wire_.cut ? deadline_ns : monotonic_ns() + 200'000);
    if (wire_.cut) return false;
    state = test::standing_state(time_s_ += 0.002);
    return true;
  }
  static std::int64_t arrival_ns() { return monotonic_ns(); }
  void send(const JointCommand& command) { wire_.stiff = !command.kp.isZero(); }

 private:
  Wire& wire_;
  double time_s_ = 0;
};

struct Running {
  // Feeds the loop from this thread, as the map's worker does, until it reports what `done` looks for.
  template <class Done>
  bool reports(Done done) {
    const std::int64_t give_up_ns = monotonic_ns() + 30 * kNsPerS;
    while (monotonic_ns() < give_up_ns) {
      floor.time_s = 1e6;
      loop.set_floor(floor);
      loop.set_goal(test::down_the_corridor());
      for (Telemetry telemetry; loop.pop_telemetry(telemetry);) {
        if (done(telemetry)) return true;
      }
      sleep_until_ns(monotonic_ns() + 1'000'000);
    }
    return false;
  }

  Wire wire;
  FloorSnapshot floor = test::Floor().snapshot();
  ControlLoop<StandingRobot> loop{Controller(FootstepSpec(), std::make_shared<test::ConstantPolicy>(), 0.01),
                                  std::make_unique<StandingRobot>(wire)};
};

}  // namespace

TEST_CASE("the loop walks on snapshots from another thread, and parts with damping") {
  Running running;
  running.loop.request(Request::kStandUp);
  REQUIRE(running.reports([](const Telemetry& telemetry) { return telemetry.steps_taken >= 1; }));
  CHECK(running.wire.stiff);
  const LoopTiming& timing = running.loop.stop();
  CHECK_FALSE(running.wire.stiff);
  CHECK(timing.policy_compute.count() > 10);
  CHECK(timing.wake_up.count() == timing.compute.count() + timing.policy_compute.count());
}

TEST_CASE("the loop keeps ticking on a dead link, and damps") {
  Running running;
  running.loop.request(Request::kStandUp);
  REQUIRE(running.reports([](const Telemetry& telemetry) { return telemetry.balancing(); }));
  running.wire.cut = true;
  REQUIRE(running.reports([](const Telemetry& telemetry) { return telemetry.hold == Hold::kStateLost; }));
  CHECK_FALSE(running.wire.stiff);
  CHECK(running.loop.stop().silent_ticks >= 49);
}

TEST_CASE("a ring keeps its order, and drops what does not fit") {
  Ring<int, 2> ring;
  CHECK((ring.push(1) && ring.push(2) && !ring.push(3)));
  int value = 0;
  CHECK((ring.pop(value) && value == 1 && ring.push(4)));
  CHECK((ring.pop(value) && value == 2 && ring.pop(value) && value == 4 && !ring.pop(value)));
}

}  // namespace hazardctl
