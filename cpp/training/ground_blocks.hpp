// The true ground of a training floor. The simulator collides each foot with only the few blocks that are near it.
#pragma once

#include <Eigen/Geometry>
#include <array>
#include <vector>

#include "robot/geometry.hpp"

namespace hazardctl {

constexpr int kBlocksPerFoot = 3;

using Block = Eigen::AlignedBox3d;

// Cut down to what a foot at `sole_m` can reach in one policy step, nearest first. Spare places lie far below.
inline std::array<Block, kBlocksPerFoot> blocks_near(const std::vector<Block>& blocks, const Vec3& sole_m,
                                                     const Vec3& forward) {
  constexpr double kReachM = 0.11;
  const Block window(sole_m - Vec3::Constant(0.35), sole_m + Vec3::Constant(0.35));
  std::array<std::pair<double, Block>, kBlocksPerFoot + 1> nearest;
  nearest.fill({kReachM, window.translated(Vec3(0, 0, -100))});
  for (const Block& block : blocks) {
    if (!block.intersects(window)) continue;
    double distance_m = block.exteriorDistance(sole_m);
    for (const double along_m : {-0.08, 0.08}) {
      distance_m = std::min(distance_m, block.exteriorDistance(Vec3(sole_m + along_m * forward)));
    }
    nearest.back() = {distance_m, block.intersection(window)};
    for (int i = kBlocksPerFoot; i > 0 && nearest[i].first < nearest[i - 1].first; --i)
      std::swap(nearest[i], nearest[i - 1]);
  }
  std::array<Block, kBlocksPerFoot> near;
  for (int i = 0; i < kBlocksPerFoot; ++i) near[i] = nearest[i].second;
  return near;
}

}  // namespace hazardctl
