// Fits a swing to what lies between its ends.
#pragma once

#include "gait/floor_view.hpp"

namespace hazardctl {

// How far to its own side of the other foot a foot must keep. Well ahead of it or behind, the legs may cross.
inline double least_width_m(double along_m) {
  return std::max(kMinWidthCells * kCellM - 1.2 * std::max(0.0, std::abs(along_m) - 0.2), kCrossingWidthCells * kCellM);
}

struct SwingSetting {
  const FloorView& floor;
  Pose2 other_foot;
  double side_sign;  // Of the foot that swings.
  double ground_m;   // On the map, where a rise is zero.
};

// The arc that takes the whole sole round the other leg and over everything, from `from_phase` on. Its lift may be
// more than a leg can give.
Footstep shape_swing(const Foothold& from, const Foothold& to, double from_phase, const SwingSetting& setting);

}  // namespace hazardctl
