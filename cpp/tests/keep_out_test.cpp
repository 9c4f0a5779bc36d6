#include "mapping/keep_out.hpp"

#include <doctest/doctest.h>

#include "policy/footstep_spec.hpp"

namespace hazardctl {
namespace {

constexpr int kMiddleCell = 30;

FloorGrid level_grid(float height_m) {
  constexpr int kCells = 2 * kMiddleCell + 1;
  return {Layer<std::uint8_t>::Constant(kCells, kCells, kSafe), Layer<float>::Constant(kCells, kCells, height_m),
          Layer<float>::Zero(kCells, kCells)};
}

// How far from a post the ground is forbidden, along an axis or a diagonal.
double kept_clear_m(float top_m, float ground_m, const std::optional<ArmsVector>& arms_rad = {}, int slant = 0) {
  FloorGrid grid = level_grid(ground_m);
  grid.surface(kMiddleCell, kMiddleCell) = kHazard;
  grid.top_m(kMiddleCell, kMiddleCell) = top_m;
  keep_body_clear(grid, 0, arms_rad);
  int cells = 0;
  for (; cells < kMiddleCell; ++cells) {
    const int x = kMiddleCell + cells + 1;
    const int y = kMiddleCell - slant * (cells + 1);
    if (grid.surface(x, y) != kHazard || grid.top_m(x, y) < 1) break;
  }
  return cells * kCellM * std::hypot(1, slant);
}

TEST_CASE("the body keeps clear all round what is tall, but the feet may pass close by what is low") {
  CHECK(kept_clear_m(0.4F, 0) == doctest::Approx(0.2));
  CHECK(kept_clear_m(0.4F, 0, {}, 1) == doctest::Approx(0.177).epsilon(0.001));
  CHECK(kept_clear_m(0.3F, 0) == 0);
  CHECK(kept_clear_m(0.55F, 0.5F) == 0);  // A phone on a higher stair.
}

TEST_CASE("arms that reach out widen the berth, and arms that hang do not narrow it") {
  ArmsVector arms_rad = FootstepSpec().default_pose_rad.tail<2 * g1::kArmJoints>();
  CHECK(kept_clear_m(1, 0, arms_rad) >= 0.2);
  CHECK(kept_clear_m(1, 0, arms_rad) < 0.3);
  // The right arm alone, straight out to the side: its hand ends about 0.65 m from the pelvis's axis.
  arms_rad.tail<g1::kArmJoints>() << 0, -kPi / 2, 0, kPi / 2, 0, 0, 0;
  CHECK(kept_clear_m(1, 0, arms_rad) > 0.5);
  CHECK(kept_clear_m(1, 0, arms_rad) < 0.65);
}

TEST_CASE("arms that are tucked in need no berth beyond the swing's own") {
  ArmsVector arms_rad;
  arms_rad << 0.6, 0.15, -0.3, -0.2, 0, 0, 0, 0.6, -0.15, 0.3, -0.2, 0, 0, 0;
  CHECK(kept_clear_m(1, 0, arms_rad) == 0);
}

TEST_CASE("two lone posts carry a table's top, but a door's jambs and two bottles do not") {
  const auto is_spanned = [](float top_m, int wall_cells, const Vec2& robot_cell = {0, kMiddleCell}) {
    FloorGrid grid = level_grid(0);
    for (const int y : {12 - wall_cells, 48}) {
      grid.surface.block(kMiddleCell, y, 2, 2 + wall_cells) = kHazard;
      grid.top_m.block(kMiddleCell, y, 2, 2 + wall_cells) = top_m;
    }
    keep_from_under_tables(grid, 0, robot_cell);
    return grid.surface(kMiddleCell, kMiddleCell) == kHazard && grid.top_m(kMiddleCell, kMiddleCell) > kTallM;
  };
  CHECK(is_spanned(0.3F, 0));
  CHECK_FALSE(is_spanned(0.3F, 10));
  CHECK_FALSE(is_spanned(0.08F, 0));
  CHECK_FALSE(is_spanned(0.3F, 0, {kMiddleCell, kMiddleCell}));
}

TEST_CASE("on level ground only, steps and drops are walls, but sills, specks and unseen ground stay as they are") {
  const auto is_wall = [](Surface surface, float rise_m, int cells = 5) {
    FloorGrid grid = level_grid(2);
    grid.surface.block(kMiddleCell, kMiddleCell, cells, cells) = surface;
    grid.ground_m.block(kMiddleCell, kMiddleCell, cells, cells) += rise_m;
    keep_to_level(grid, 2);
    CHECK(grid.surface(kMiddleCell - 1, kMiddleCell) == kSafe);
    return grid.surface(kMiddleCell, kMiddleCell) == kHazard && grid.top_m(kMiddleCell, kMiddleCell) >= 3;
  };
  CHECK(is_wall(kSafe, 0.05F));
  CHECK(is_wall(kDoubtful, -0.05F));
  CHECK(is_wall(kDrop, 0));
  CHECK_FALSE(is_wall(kSafe, 0.04F));
  CHECK_FALSE(is_wall(kSafe, 0.1F, 1));
  CHECK_FALSE(is_wall(kUnseen, 0.1F));
}

}  // namespace
}  // namespace hazardctl
