#include <doctest/doctest.h>

#include "tests/fixtures.hpp"

namespace hazardctl {
namespace {

struct WatchedOperator : OperatorWatch {
  void run(int ticks) {
    for (int i = 0; i < ticks; ++i) update(0.002, remote, console, program, renewed, rules);
  }
  bool shows(Fault fault, int ticks = 1) {
    run(ticks);
    return faults().has(fault);
  }
  OperatorAction hold(unsigned buttons) {
    remote.buttons = buttons;
    run(1);
    return action();
  }
  bool follows(const Vec3& velocity) {
    run(1);
    return goal().kind == Goal::Kind::kVelocity && (goal().velocity - velocity).norm() < 1e-6;
  }

  Rules rules;
  Remote remote{true};
  Console console = Console::kAbsent;
  Goal program;
  bool renewed = true;
};

TEST_CASE("L2+B stops in either order, together, and whatever else is held") {
  for (const unsigned first : {Remote::kL2, Remote::kB, 0U}) {
    for (const unsigned others : {0U, Remote::kA, 0xFFFFU}) {
      WatchedOperator watch;
      watch.hold(first);
      CHECK_FALSE(watch.faults().any());
      CHECK(watch.hold(Remote::kL2 | Remote::kB | others) == OperatorAction::kNone);
      CHECK(watch.faults().has(Fault::kRemoteEstop));
    }
  }
  WatchedOperator watch;
  watch.hold(Remote::kSelect | Remote::kX);
  CHECK(watch.faults().gravest() == Fault::kStop);
}

TEST_CASE("a step towards motion takes a fresh press of its buttons alone") {
  for (const auto& [chord, action] : {std::pair{Remote::kX | Remote::kY, OperatorAction::kConfirmHanging},
                                      {Remote::kStart, OperatorAction::kStandUp},
                                      {Remote::kA, OperatorAction::kBalance}}) {
    WatchedOperator watch;
    CHECK(watch.hold(chord) == OperatorAction::kNone);  // Down from the start.
    watch.hold(0);
    CHECK(watch.hold(chord) == action);
    CHECK(watch.hold(chord) == OperatorAction::kNone);

    watch.remote.heard = false;  // Held through a loss of signal.
    watch.hold(0);
    watch.remote.heard = true;
    CHECK(watch.hold(chord) == OperatorAction::kNone);

    watch.hold(Remote::kL2);  // One of the firmware's chords, with L2 let go first.
    CHECK(watch.hold(Remote::kL2 | chord) == OperatorAction::kNone);
    CHECK(watch.hold(chord) == OperatorAction::kNone);
  }
}

TEST_CASE("a real robot needs a live remote or console, and a simulated one neither") {
  WatchedOperator watch;
  watch.remote.heard = false;
  CHECK(watch.shows(Fault::kNoOperator));
  CHECK_FALSE(watch.shows(Fault::kRemoteSilent, 2000));
  watch.console = Console::kAlive;
  CHECK_FALSE(watch.shows(Fault::kNoOperator));
  watch.console = Console::kSilent;
  watch.go_on();
  CHECK(watch.shows(Fault::kNoOperator));
  watch.rules.hardware = false;
  CHECK_FALSE(watch.shows(Fault::kNoOperator));
}

TEST_CASE("whichever of the two falls silent is missed, until the operator goes on with the other") {
  WatchedOperator watch;
  watch.console = Console::kAlive;
  watch.run(1);
  SUBCASE("the remote") {
    watch.remote.heard = false;
    CHECK_FALSE(watch.shows(Fault::kRemoteSilent, 1490));
    CHECK(watch.shows(Fault::kRemoteSilent, 10));
  }
  SUBCASE("the console") {
    watch.console = Console::kSilent;
    CHECK(watch.shows(Fault::kConsoleSilent));
  }
  watch.go_on();
  watch.run(1);
  CHECK_FALSE(watch.faults().any());
}

TEST_CASE("the sticks have a dead zone, and reach the user's limits at full travel") {
  WatchedOperator watch;
  watch.remote.sticks = {0.11F, -0.11F, 0.11F};
  CHECK_FALSE(watch.shows(Fault::kSticksHeld));
  CHECK_FALSE(watch.goal().moves());
  watch.remote.sticks = {0.56F, 0, -0.56F};
  CHECK(watch.follows({0.15, 0, -0.25}));
  CHECK(watch.faults().gravest() == Fault::kSticksHeld);
  watch.remote.sticks = {-1.4F, 1, 1};
  CHECK(watch.follows({-0.3 / std::sqrt(2), 0.3 / std::sqrt(2), 0.5}));
}

TEST_CASE("a program is held to the user's limits, and to what the policy was trained for") {
  WatchedOperator watch;
  watch.program = test::at_velocity(4, -3, -9);
  CHECK(watch.follows({0.24, -0.18, -0.5}));
  watch.program = test::down_the_corridor();
  watch.run(1);
  CHECK(watch.goal().route.speed_mps == 0.3);
  CHECK(watch.goal().route.max_turn_radps == 0.5);
  watch.rules.max_speed_mps = watch.rules.max_turn_radps = 5;
  watch.program = test::at_velocity(4, -3, -9);
  CHECK(watch.follows({0.7, -0.25, -0.8}));
}

TEST_CASE("a goal with a value that is not finite stands the robot, and leaves its arms as they were told") {
  for (int field = 0; field < 7; ++field) {
    WatchedOperator watch;
    Goal& goal = watch.program = test::down_the_corridor();
    ArmsVector& arms_rad = goal.arms_rad.emplace(ArmsVector::Ones());
    watch.run(1);
    Route& route = goal.route;
    *std::array{&goal.crouch_m,  &goal.velocity.x(), &arms_rad[13],   &route.from_m.y(),
                &route.to_m.x(), &route.width_m,     &route.speed_mps}[field] = field % 2 == 0 ? NAN : INFINITY;
    watch.run(2);
    CHECK_FALSE(watch.goal().moves());
    CHECK(watch.goal().arms_rad.value_or(ArmsVector::Zero()).isOnes());
  }
}

TEST_CASE("a command to walk lapses after 0.2 s, and going on does not revive it") {
  WatchedOperator watch;
  watch.renewed = false;
  CHECK_FALSE(watch.shows(Fault::kCommandLapsed, 200));
  watch.program = test::at_velocity(0.2);
  watch.renewed = true;
  watch.run(1);
  watch.renewed = false;
  CHECK_FALSE(watch.shows(Fault::kCommandLapsed, 88));
  CHECK(watch.shows(Fault::kCommandLapsed, 5));
  watch.go_on();
  CHECK_FALSE(watch.shows(Fault::kCommandLapsed));
  CHECK_FALSE(watch.goal().moves());
  watch.renewed = true;
  CHECK(watch.follows({0.2, 0, 0}));
}

TEST_CASE("the sticks override a program, which gets the robot back only when the operator says so") {
  WatchedOperator watch;
  watch.program = test::at_velocity(0.2);
  watch.remote.sticks = {0, 0, 1};
  watch.renewed = false;
  CHECK_FALSE(watch.shows(Fault::kCommandLapsed, 200));
  CHECK(watch.follows({0, 0, 0.5}));
  watch.renewed = true;
  watch.remote.sticks = {};
  CHECK(watch.shows(Fault::kSticksTookOver, 200));
  CHECK_FALSE(watch.goal().moves());
  watch.go_on();
  CHECK(watch.follows({0.2, 0, 0}));
}

}  // namespace
}  // namespace hazardctl
