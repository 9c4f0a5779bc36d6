#include "mapping/keep_out.hpp"

#include <algorithm>
#include <vector>

#include "robot/kinematics.hpp"

namespace hazardctl {
namespace {

constexpr float kOffLevelM = 0.045F;
constexpr float kImpassableM = 1;
constexpr double kUsualReachM = 0.33;  // From the pelvis's axis, with the sway of walking.
constexpr double kTuckedReachM = 0.345;
constexpr double kSwayM = 0.05;
constexpr double kFootReachM = 0.13;  // The planner keeps this much free round the pelvis's axis anyway.
constexpr float kLeastPostM = 0.18F;  // From afar, no more of a leg is in view. A bottle is lower, and a box wider.
constexpr float kClutterM = 0.085F;
constexpr int kPostRingCells = 5, kMostUnseenOnRing = 3;
constexpr double kTableSideM = 1.6, kRobotOnLineM = 0.2;
constexpr std::size_t kMostPosts = 32;

double reach_m(const std::optional<ArmsVector>& arms_rad) {
  if (!arms_rad) return kUsualReachM;
  JointVector q_rad = JointVector::Zero();
  q_rad.tail<2 * g1::kArmJoints>() = *arms_rad;
  const auto poses = link_poses(q_rad);
  double furthest_m = 0;
  for (const g1::Capsule& capsule : g1::kCapsuleTable) {
    if (capsule.link <= g1::kLeftShoulderPitch) continue;
    const Vec3 end_m = poses[capsule.link] * to_vec3(capsule.to_m);
    furthest_m = std::max(furthest_m, end_m.head<2>().norm() + capsule.radius_m + kSwayM);
  }
  return furthest_m;
}

void forbid(FloorGrid& grid, const Layer<bool>& cells, double walkway_m) {
  grid.surface = cells.select(std::uint8_t{kHazard}, grid.surface);
  grid.top_m = cells.select(grid.top_m.max(static_cast<float>(walkway_m) + kImpassableM), grid.top_m);
}

// The middle of each thin, high thing with open floor all round it. A door's jamb has its wall behind it.
std::vector<Vec2> lone_posts(const FloorGrid& grid, double walkway_m) {
  constexpr int kSide = 2 * kPostRingCells + 1;
  const Layer<float> height_m =
      (grid.surface == std::uint8_t{kHazard}).select(grid.top_m - static_cast<float>(walkway_m), 0);
  const Layer<bool> high = height_m > kLeastPostM;
  const Layer<bool> raised = height_m > kClutterM;
  const Layer<bool> unseen = grid.surface == std::uint8_t{kUnseen};
  std::vector<Vec2> posts;
  for (int x = 0; x + kSide <= high.rows(); ++x) {
    for (int y = 0; y + kSide <= high.cols() && posts.size() < kMostPosts; ++y) {
      if (!high(x + kPostRingCells, y + kPostRingCells)) continue;
      const auto on_ring = [&](const Layer<bool>& cells) {
        return cells.block(x, y, kSide, kSide).count() - cells.block(x + 1, y + 1, kSide - 2, kSide - 2).count();
      };
      const Vec2 cell(x + kPostRingCells, y + kPostRingCells);
      const auto same = [&](const Vec2& post) { return (post - cell).norm() < kSide; };
      if (on_ring(raised) == 0 && on_ring(unseen) <= kMostUnseenOnRing &&
          std::none_of(posts.begin(), posts.end(), same)) {
        posts.push_back(cell);
      }
    }
  }
  return posts;
}

}  // namespace

Layer<bool> hazards_over(const FloorGrid& grid, float height_m) {
  return grid.surface == std::uint8_t{kHazard} && grid.top_m > height_m - dilated(-grid.ground_m, 3);
}

void keep_from_under_tables(FloorGrid& grid, double walkway_m, const Vec2& robot_cell) {
  const std::vector<Vec2> posts = lone_posts(grid, walkway_m);
  Layer<bool> lines = Layer<bool>::Zero(grid.surface.rows(), grid.surface.cols());
  for (auto from = posts.begin(); from != posts.end(); ++from) {
    for (auto to = posts.begin(); to != from; ++to) {
      const Vec2 side = *to - *from;
      const Vec2 nearest = *from + nearest_fraction(*from, *to, robot_cell) * side;
      if (side.norm() * kCellM > kTableSideM || (nearest - robot_cell).norm() * kCellM < kRobotOnLineM) continue;
      for (int along = 0; along <= side.norm(); ++along) {
        const Vec2 cell = *from + along * side.normalized();
        lines(std::lround(cell.x()), std::lround(cell.y())) = true;
      }
    }
  }
  forbid(grid, lines, walkway_m);
}

void keep_body_clear(FloorGrid& grid, double walkway_m, const std::optional<ArmsVector>& arms_rad) {
  const Layer<bool> high = grid.surface == std::uint8_t{kHazard} && grid.top_m > static_cast<float>(walkway_m) + kTallM;
  if (!high.any()) return;
  const double reach = reach_m(arms_rad);
  // A swing gives anything tall a berth of its own. That covers arms that are tucked in, and lets the robot fit a door.
  if (arms_rad && reach < kTuckedReachM) return;
  const Layer<bool> tall = high && hazards_over(grid, kTallM);
  const double margin_cells = (std::max(reach, kUsualReachM) - kFootReachM) / kCellM;
  const auto squared = [](int shift) { return static_cast<float>(shift * shift); };
  const Layer<float> distance2 = spread_minimum(1e6F * (!tall).cast<float>(), static_cast<int>(margin_cells), squared);
  forbid(grid, distance2 <= static_cast<float>(square(margin_cells)), walkway_m);
}

void keep_to_level(FloorGrid& grid, double walkway_m) {
  const Layer<bool> ground = grid.surface == std::uint8_t{kSafe} || grid.surface == std::uint8_t{kDoubtful};
  const Layer<bool> off_level = ground && (grid.ground_m - static_cast<float>(walkway_m)).abs() > kOffLevelM;
  forbid(grid, without_specks(off_level) || grid.surface == std::uint8_t{kDrop}, walkway_m);
}

}  // namespace hazardctl
