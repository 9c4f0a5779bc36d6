#include "policy/map_scan.hpp"

namespace hazardctl {
namespace {

constexpr int kTorsoLink = g1::kLeftShoulderPitch;  // A link follows its joint by one.
constexpr float kDeepestM = -1.2F;

}  // namespace

MapScan scan_maps(const FloorGrid& grid, const Vec3& pelvis_m, const Quat& orientation, const JointVector& q_rad) {
  const Pose3 torso = Eigen::Translation3d(pelvis_m) * orientation * link_poses(q_rad)[kTorsoLink];
  const Pose2 heading(torso.translation().head<2>(), yaw_rad_of(torso.linear()));
  const auto torso_m = static_cast<float>(torso.translation().z());
  MapScan scan;
  for (int row = 0, cell = 0; row < kScanRows; ++row) {
    for (int column = 0; column < kScanColumns; ++column, ++cell) {
      const Vec2 from_middle(column - (kScanColumns - 1) / 2.0, row - (kScanRows - 1) / 2.0);
      const auto [x, y] = grid.nearest_cell(heading.to_parent(from_middle * kScanCellM));
      const bool hazard = grid.surface(x, y) == kHazard;
      const float height_m = (hazard ? grid.top_m : grid.ground_m)(x, y) - torso_m;
      scan[cell] = grid.surface(x, y) == kDrop ? kDeepestM : std::clamp(height_m, kDeepestM, 0.0F);
      scan[kScanCells + cell] = hazard ? 1 : 0;
    }
  }
  return scan;
}

}  // namespace hazardctl
