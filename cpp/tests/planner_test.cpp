#include <doctest/doctest.h>

#include "sim/sensors.hpp"
#include "tests/fixtures.hpp"

namespace hazardctl {
namespace {

using Box = Eigen::AlignedBox2d;

Stance at_rest() {
  Stance stance;
  stance.planted.position_m = {0, -0.1};
  stance.swing_from.position_m = {0, 0.1};
  stance.balanced = true;
  return stance;
}

struct Swing {
  Foothold from;
  Footstep step;
  double ground_m;
};

// The steps of a robot that lands exactly where it is told, up to its first closing step.
std::vector<Swing> walk(const FloorSnapshot& floor, const Goal& goal, StepPlan& last) {
  std::vector<Swing> swings;
  Stance stance = at_rest();
  while (swings.size() < 60 && !(last = plan_step(stance, floor.view(goal), goal)).closing) {
    swings.push_back({stance.swing_from, last.step, stance.ground_m});
    stance.swing_from = std::exchange(stance.planted, last.step.to);
    stance.ground_m += stance.planted.rise_m;
    stance.swing_from.rise_m = -std::exchange(stance.planted.rise_m, 0);
    stance.swing_side = 1 - stance.swing_side;
  }
  return swings;
}

bool touches(const Swing& swing, const Box& hazard, double top_m, double headroom_m = kHazardHeadroomM) {
  const Vec2 half_m(g1::kSoleHalfLengthM, g1::kSoleHalfWidthM);
  for (int i = 0; i <= 100; ++i) {
    const Vec3 sole_m = swing_point_m(swing.from, swing.step, i / 100.0);
    const Box sole(sole_m.head<2>() - half_m, sole_m.head<2>() + half_m);
    if (swing.ground_m + sole_m.z() < top_m + headroom_m && sole.intersects(hazard)) return true;
  }
  return false;
}

}  // namespace

TEST_CASE("clearance is the distance to a hazard's edge, and ground off the grid is unseen") {
  const FloorSnapshot floor = test::Floor().mark(kHazard, {0.99, -0.11}, {1.21, 0.11}, 0.1F).snapshot({});
  const auto at = [&](double x_m, double y_m) { return floor.field.at(floor.grid_in_odom.to_local({x_m, y_m})); };
  CHECK(at(0.8, 0).clearance_m == doctest::Approx(0.1875).epsilon(0.001));
  CHECK(at(1.1, 0).clearance_m < -0.1);
  CHECK(at(1.1, 0).barrier_m == doctest::Approx(0.13));
  CHECK(at(0.7, 0).barrier_m == 0);
  CHECK(at(9, 0).seen_clearance_m < 0);
  CHECK(at(NAN, 0).seen_clearance_m < 0);
}

TEST_CASE("a pilot's route steps over a phone rather than squeeze by a wall, and ends on its line") {
  const auto steps_of = [](bool piloted) {
    Goal goal = test::down_the_corridor();
    goal.route.to_m = {1.5, 0};
    goal.piloted = piloted;
    test::Floor floor;
    floor.mark(kHazard, {0.6, 0.45}, {1.0, 1.0}, 1).mark(kHazard, {0.6, -1.0}, {1.0, -0.45}, 1);
    floor.mark(kHazard, {0.75, -0.22}, {0.85, 0.02}, 0.02F);
    StepPlan last;
    return walk(floor.snapshot(goal), goal, last);
  };
  const auto widest_m = [](const std::vector<Swing>& swings) {
    double most_m = 0;
    for (const Swing& swing : swings) most_m = std::max(most_m, std::abs(swing.step.to.position_m.y()));
    return most_m;
  };
  const std::vector<Swing> piloted = steps_of(true);
  CHECK(widest_m(steps_of(false)) > 0.2);
  CHECK(widest_m(piloted) < 0.2);
  CHECK((piloted.back().step.to.position_m - Vec2(1.5, 0)).norm() < 0.2);
}

TEST_CASE("a route turns the robot no faster than its limit") {
  Goal goal = test::down_the_corridor();
  goal.route.to_m = {0, 2};
  goal.route.max_turn_radps = 0.25;
  const FloorSnapshot floor = test::Floor().snapshot({});
  CHECK(plan_step(at_rest(), floor.view(goal), goal).step.to.yaw_rad == doctest::Approx(0.25 * kStepDurationS));
  goal.piloted = true;
  const StepPlan plan = plan_step(at_rest(), floor.view(goal), goal);
  CHECK(plan.pace() > 1);
  CHECK(plan.step.to.yaw_rad * plan.pace() == doctest::Approx(0.25 * kStepDurationS));
}

TEST_CASE("a pilot's quicker steps are shorter, and one over a hazard keeps its time") {
  Goal goal = test::down_the_corridor();
  goal.piloted = true;
  const StepPlan free = plan_step(at_rest(), test::Floor().snapshot(goal).view(goal), goal);
  const double speed_mps = free.step.to.position_m.x() * free.pace() / free.step.duration_s;
  CHECK(speed_mps == doctest::Approx(goal.route.speed_mps).epsilon(0.05));

  const FloorSnapshot barred = test::Floor().mark(kHazard, {0.16, -1.3}, {0.2, 1.3}, 0.1F).snapshot(goal);
  const StepPlan over = plan_step(at_rest(), barred.view(goal), goal);
  REQUIRE(std::max(over.step.lift_m, over.next.lift_m) > 0.12);
  CHECK(over.pace() == 1);
}

TEST_CASE("among random hazards the plan arrives, with every sole and swing clear") {
  Random random(5);
  for (int trial = 0; trial < 4; ++trial) {
    test::Floor floor;
    std::vector<std::pair<Box, float>> hazards;
    for (int i = 0; i < 5; ++i) {
      const Vec2 centre_m(0.8 + 0.55 * i, random.uniform(-0.5, 0.5));
      const Vec2 half_m(random.uniform(0.04, 0.2), random.uniform(0.04, 0.2));
      hazards.emplace_back(Box(centre_m - half_m, centre_m + half_m), random.chance(0.5) ? 0.0F : 0.2F);
      floor.mark(kHazard, centre_m - half_m, centre_m + half_m, hazards.back().second);
    }
    StepPlan last;
    const auto swings = walk(floor.snapshot(), test::down_the_corridor(), last);
    CHECK_FALSE(last.blocked);
    CHECK(last.step.to.position_m.x() > 3.3);
    for (const Swing& swing : swings) {
      for (const auto& [hazard, top_m] : hazards) CHECK_FALSE(touches(swing, hazard, top_m));
    }
  }
}

TEST_CASE("it heads for a gap that it cannot see from one step away") {
  StepPlan last;
  const auto swings =
      walk(test::Floor().mark(kHazard, {1.5, -1.2}, {2.2, 0.25}, 0.24F).snapshot(), test::down_the_corridor(), last);
  CHECK(last.step.to.position_m.x() > 3.3);
  const auto early =
      std::find_if(swings.begin(), swings.end(), [](const Swing& s) { return s.step.to.position_m.x() > 1; });
  CHECK(early->step.to.position_m.y() > 0.15);
}

TEST_CASE("it goes round doubtful ground where it can, and over it where it must") {
  const Box patch(Vec2(1.5, -0.2), Vec2(1.9, 0.2));
  StepPlan last;
  for (const Swing& swing :
       walk(test::Floor().mark(kDoubtful, patch.min(), patch.max()).snapshot(), test::down_the_corridor(), last)) {
    CHECK_FALSE(patch.contains(swing.step.to.position_m));
  }
  walk(test::Floor().mark(kDoubtful, {1.5, -1.3}, {2.5, 1.3}).snapshot(), test::down_the_corridor(), last);
  CHECK(last.step.to.position_m.x() > 3.3);
}

TEST_CASE("it steps high over a bar across the corridor") {
  StepPlan last;
  const Box bar(Vec2(1.5, -1.2), Vec2(1.55, 1.2));
  const auto swings =
      walk(test::Floor().mark(kHazard, bar.min(), bar.max(), 0.1F).snapshot(), test::down_the_corridor(), last);
  CHECK(last.step.to.position_m.x() > 3.3);
  for (const Swing& swing : swings) CHECK_FALSE(touches(swing, bar, 0.1));
}

TEST_CASE("it goes up and down stairs with every sole on a tread and every swing clear of them") {
  test::Floor floor;
  std::vector<std::pair<Box, float>> treads;
  for (const int height : {1, 2, 3, 3, 2, 1}) {
    const double start_m = 0.8125 + 0.3 * static_cast<double>(treads.size());
    treads.emplace_back(Box(Vec2(start_m, -2), Vec2(start_m + 0.3, 2)), 0.17F * static_cast<float>(height));
    floor.mark(kSafe, treads.back().first.min(), treads.back().first.max(), treads.back().second);
  }
  StepPlan last;
  const auto swings = walk(floor.snapshot(), test::down_the_corridor(), last);
  CHECK(last.step.to.position_m.x() > 3.3);
  for (const Swing& swing : swings) {
    for (const auto& [tread, top_m] : treads) {
      CHECK_FALSE(touches(swing, tread, top_m, -0.001));
      if (tread.contains(swing.step.to.position_m)) {
        CHECK(swing.ground_m + swing.step.to.rise_m == doctest::Approx(top_m));
      }
    }
  }
}

TEST_CASE("it crosses gaps with a short step after each long one, and stops before one that is too wide") {
  for (const double gap_m : {0.46, 0.7}) {
    test::Floor floor;
    const std::array<Box, 2> gaps = {Box(Vec2(1, -2), Vec2(1 + gap_m, 2)),
                                     Box(Vec2(1.27 + gap_m, -2), Vec2(1.27 + 2 * gap_m, 2))};
    for (const Box& gap : gaps) floor.mark(kDrop, gap.min(), gap.max());
    StepPlan last;
    const auto swings = walk(floor.snapshot(), test::down_the_corridor(), last);
    CHECK(last.blocked == (gap_m > 0.5));
    CHECK((last.step.to.position_m.x() > 3.3) == (gap_m < 0.5));
    for (const Swing& swing : swings) {
      for (const Box& gap : gaps) CHECK(gap.exteriorDistance(swing.step.to.position_m) > 0.03);
      CHECK((swing.step.to.position_m - swing.from.position_m).norm() < 0.9);
    }
  }
}

TEST_CASE("it does not step off a ledge that is too high") {
  StepPlan last;
  const FloorSnapshot floor = test::Floor().mark(kSafe, {1.5, -2}, {5, 2}, -0.3F).snapshot();
  for (const Swing& swing : walk(floor, test::down_the_corridor(), last)) CHECK(swing.step.to.position_m.x() < 1.48);
  CHECK(last.blocked);
}

TEST_CASE("pushed over its stance foot, it crosses its legs and swings round the other one") {
  Stance stance = at_rest();
  stance.balanced = false;
  stance.swing_from.position_m.x() = -0.15;
  stance.capture_point_m = {0.1, -0.19};
  const FloorSnapshot floor = test::Floor().snapshot({});
  const Footstep step = plan_step(stance, floor.view({}), {}).step;
  CHECK(step.to.position_m.y() < stance.planted.position_m.y());
  for (int i = 0; i <= 100; ++i) {
    const Vec2 apart_m = swing_point_m(stance.swing_from, step, i / 100.0).head<2>() - stance.planted.position_m;
    CHECK((apart_m.y() > 2 * g1::kSoleHalfWidthM || std::abs(apart_m.x()) > 2 * g1::kSoleHalfLengthM));
  }
}

TEST_CASE("where the map shows no way out, the closing step is a plain low one") {
  Stance stance = at_rest();
  stance.balanced = false;
  stance.capture_point_m = {0, -0.05};
  const FloorSnapshot floor = test::Floor().mark(kHazard, {-2, -2}, {5, 2}, 0.2F).snapshot();
  const StepPlan plan = plan_step(stance, floor.view(test::down_the_corridor()), test::down_the_corridor());
  CHECK(plan.blocked);
  CHECK(plan.step.lift_m == kMinLiftM);
  CHECK((plan.step.to.position_m - stance.swing_from.position_m).norm() < 0.1);
}

TEST_CASE("it stops short of a wide spill, and of ground that it has not seen") {
  for (const Surface surface : {kHazard, kUnseen}) {
    for (const Goal& goal : {test::down_the_corridor(), Goal{Goal::Kind::kVelocity, 0, {0.5, 0, 0}, {}}}) {
      StepPlan last;
      const FloorSnapshot floor = test::Floor().mark(surface, {1.5, -1.3}, {2.5, 1.3}).snapshot(goal);
      const auto swings = walk(floor, goal, last);
      INFO("surface ", int{surface}, ", stopped at ", last.step.to.position_m.x());
      CHECK(last.blocked);
      CHECK(last.safe);
      Stance stopped = at_rest();
      stopped.planted.position_m = {1.15, -0.1};
      stopped.swing_from.position_m = {1.15, 0.1};
      stopped.was_blocked = true;
      CHECK(plan_step(stopped, floor.view(goal), goal).blocked);
      CHECK_FALSE(plan_step(stopped, test::Floor().snapshot(goal).view(goal), goal).blocked);
      CHECK(last.step.to.position_m.x() > 0.8);
      for (const Swing& swing : swings) CHECK(swing.step.to.position_m.x() < 1.5 - g1::kSoleHalfLengthM);
    }
  }
}

TEST_CASE("after a push it prefers safe ground, then unseen ground, to a hazard") {
  Stance stance = at_rest();
  stance.balanced = false;
  stance.capture_point_m = {0.15, -0.02};
  const auto landing_m = [&](const test::Floor& floor) {
    const FloorSnapshot snapshot = floor.snapshot({});
    return plan_step(stance, snapshot.view({}), {}).step.to.position_m;
  };
  CHECK(landing_m({}).x() > 0.15);
  CHECK(landing_m(test::Floor().mark(kUnseen, {-1, -1}, {1, 0.2})).y() > 0.23);
  CHECK(landing_m(test::Floor().mark(kUnseen, {-1, -1}, {1, 1}).mark(kHazard, {0.15, -1}, {1, 0.2})).y() > 0.23);
}

TEST_CASE("a step in mid-swing is kept, until a hazard appears under it") {
  const Goal goal = test::down_the_corridor();
  const FloorSnapshot clear = test::Floor().snapshot();
  Stance stance = at_rest();
  const StepPlan plan = plan_step(stance, clear.view(goal), goal);
  stance.phase = 0.2;
  stance.swing_now_m = stance.swing_from.position_m;
  const Vec2 target_m = plan.step.to.position_m;
  CHECK(revise_step(plan, stance, clear.view(goal), goal).step.to.position_m == target_m);

  const FloorSnapshot spoilt =
      test::Floor().mark(kHazard, target_m + Vec2(0.05, -0.03), target_m + Vec2(0.1, 0.03)).snapshot();
  const StepPlan revised = revise_step(plan, stance, spoilt.view(goal), goal);
  CHECK(revised.safe);
  CHECK((revised.step.to.position_m - target_m).norm() > 0.05);
}

TEST_CASE("a look-ahead made for another route is not offered") {
  const FloorSnapshot floor = test::Floor().snapshot();
  Goal goal = test::down_the_corridor();
  CHECK(floor.view(goal).look_ahead != nullptr);
  goal.route.to_m.y() = 1;
  CHECK(floor.view(goal).look_ahead == nullptr);
}

TEST_CASE("a piloted walk goes through a narrow gap, and stops at a wall") {
  Goal goal{Goal::Kind::kVelocity, 0, {0.5, 0, 0}, {}};
  goal.piloted = true;
  test::Floor floor;
  floor.mark(kHazard, {0.8, -1.3}, {1.2, -0.2}).mark(kHazard, {0.8, 0.2}, {1.2, 1.3});
  floor.mark(kHazard, {2.5, -1.3}, {2.6, 1.3}, 1);
  StepPlan last;
  const auto swings = walk(floor.snapshot(goal), goal, last);
  CHECK(last.blocked);
  CHECK(swings.back().step.to.position_m.x() > 2);
  CHECK(swings.back().step.to.position_m.x() < 2.3);
}

}  // namespace hazardctl
