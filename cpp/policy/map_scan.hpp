// The true maps that the paper's teacher sees: 1.6 by 1.0 m round the torso, turned with its heading.
#pragma once

#include "mapping/floor_field.hpp"
#include "robot/kinematics.hpp"

namespace hazardctl {

constexpr int kScanRows = 21, kScanColumns = 33;  // Rows run from right to left, and columns from back to front.
constexpr int kScanCells = kScanRows * kScanColumns;
constexpr double kScanCellM = 0.05;

// Each cell's height from the torso, within -1.2 and 0 m. Then for each cell, 1 on a hazard and 0 elsewhere.
using MapScan = Eigen::Matrix<float, 2 * kScanCells, 1>;

// The pelvis's pose is in the grid's frame. The grid's outermost cells go on for ever.
MapScan scan_maps(const FloorGrid& grid, const Vec3& pelvis_m, const Quat& orientation, const JointVector& q_rad);

}  // namespace hazardctl
