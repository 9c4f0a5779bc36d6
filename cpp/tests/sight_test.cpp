#include <doctest/doctest.h>

#include "tests/fixtures.hpp"

namespace hazardctl {
namespace {

VelocitySpec sighted_spec() {
  VelocitySpec spec = test::knee_spec();
  spec.sight_size = 2;
  return spec;
}

TEST_CASE("a policy's sight follows its inputs, and is zeros while there is none of its size") {
  VelocityWalker walker(sighted_spec());
  FloorSnapshot floor;
  floor.sight = Eigen::Vector2f(3, 4);
  walker.observe(0.02, {}, {}, test::at_velocity(0.5), floor.view({}));
  CHECK(walker.observation() == std::vector<float>{0.5, 3, 4});
  floor.sight = Eigen::Vector3f(3, 4, 5);
  walker.observe(0.02, {}, {}, test::at_velocity(0.5), floor.view({}));
  CHECK(walker.observation() == std::vector<float>{0.5, 0, 0});
}

TEST_CASE("a sighted policy is told to stand before something tall or unseen, but not before a crate") {
  const auto forward_mps = [](Surface surface, float height_m, double wanted_mps) {
    VelocityWalker walker(sighted_spec());
    const FloorSnapshot floor = test::Floor().mark(surface, {0.4, -1}, {1, 1}, height_m).snapshot({});
    walker.observe(0.02, {}, {}, test::at_velocity(wanted_mps), floor.view({}));
    CHECK(walker.barred() != walker.stepping());
    return walker.command().x();
  };
  CHECK(forward_mps(kHazard, 1, 0.5) == 0);
  CHECK(forward_mps(kUnseen, 0, 0.5) == 0);
  CHECK(forward_mps(kHazard, 0.24F, 0.5) == 0.5);
  CHECK(forward_mps(kHazard, 1, -0.25) == -0.25);
}

TEST_CASE("a sighted policy walks only while its sight is fresh") {
  Controller controller({sighted_spec(), std::make_shared<test::ConstantPolicy>(3, 1)}, std::nullopt,
                        Rules::unattended(0));
  FloorSnapshot floor = test::open_floor();
  Inputs inputs;
  inputs.goal = test::at_velocity(0.3);
  double time_s = 0;
  const auto run = [&](int ticks, bool camera_runs) {
    for (int i = 0; i < ticks; ++i, time_s += 0.002) {
      inputs.state = test::standing_state(time_s);
      inputs.state.gyro_radps.z() = i % 2 == 0 ? 1e-6 : -1e-6;
      if (camera_runs) floor.time_s = time_s;
      inputs.floor = floor.view(inputs.goal);
      controller.tick(inputs);
    }
  };
  run(100, true);
  CHECK(controller.hold() == Fault::kMapStale);
  floor.sight = Eigen::Vector2f(3, 4);
  run(100, true);
  CHECK(controller.balancer().stepping());
  run(200, false);
  CHECK(controller.hold() == Fault::kMapStale);
  CHECK_FALSE(controller.balancer().stepping());
}

}  // namespace
}  // namespace hazardctl
