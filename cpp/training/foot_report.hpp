// The truth about a foot that the paper's rewards are made of.
#pragma once

#include "training/reward.hpp"

namespace hazardctl {

// A hazard's top is NaN where there is none.
constexpr std::array<const char*, 11> kFootReportColumns = {
    "x_m", "y_m", "z_m", "x_mps", "y_mps", "z_mps", "lowest_m", "ground_m", "hazard_top_m", "probe_top_m", "stumbles"};
using FootReport = Eigen::Matrix<double, kFootReportColumns.size(), 1>;

FootReport report_foot(const TrueFoot& foot, const FloorGrid& grid);

}  // namespace hazardctl
