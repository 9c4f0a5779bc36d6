#include "training/foot_report.hpp"

namespace hazardctl {
namespace {

constexpr int kPointsAlong = 4;  // To each side of the middle, which sets them closer than the grid's cells.

double hazard_top_m(const TrueFoot& foot, const FloorGrid& grid, double ahead_m) {
  const Pose2 sole(foot.sole_m.head<2>(), yaw_rad_of(foot.rotation));
  double top_m = NAN;
  for (int along = -kPointsAlong; along <= kPointsAlong; ++along) {
    for (const double across : {-1.0, -0.33, 0.33, 1.0}) {
      const auto [x, y] = grid.nearest_cell(
          sole.to_parent({ahead_m + along * g1::kSoleHalfLengthM / kPointsAlong, across * g1::kSoleHalfWidthM}));
      if (grid.surface(x, y) == kHazard) top_m = std::fmax(top_m, grid.top_m(x, y));
    }
  }
  return top_m;
}

}  // namespace

FootReport report_foot(const TrueFoot& foot, const FloorGrid& grid) {
  const double lowest_m = foot.sole_m.z() - g1::kSoleHalfLengthM * std::abs(foot.rotation(2, 0)) -
                          g1::kSoleHalfWidthM * std::abs(foot.rotation(2, 1));
  double under_m = NAN;
  double probed_m = NAN;
  if (foot.clearance_m < kMaxClearanceM - 0.01) {
    under_m = hazard_top_m(foot, grid, 0);
    probed_m = std::fmax(under_m, std::fmax(hazard_top_m(foot, grid, 0.08), hazard_top_m(foot, grid, 0.16)));
  }
  FootReport report;
  report << foot.sole_m, foot.velocity_mps, lowest_m, foot.ground_m, under_m, probed_m, foot.stumbles ? 1 : 0;
  return report;
}

}  // namespace hazardctl
