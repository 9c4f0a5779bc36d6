// Marks ground as a hazard although a foot could stand on it, because the rest of the robot or its user says no.
#pragma once

#include "mapping/floor_field.hpp"

namespace hazardctl {

constexpr float kTallM = 0.35F;  // The whole body keeps clear of anything higher.

// The hazards that stand so far above the ground beside them. A phone on a higher stair is high, but not tall.
Layer<bool> hazards_over(const FloorGrid& grid, float height_m);

// The camera looks down, and sees only a table's legs. Marks the line between any two lone posts that are near enough
// to carry one top, unless the robot is on it.
void keep_from_under_tables(FloorGrid& grid, double walkway_m, const Vec2& robot_cell);

// Round anything too tall to step over, by the reach of the arms in this pose, or in the usual one.
void keep_body_clear(FloorGrid& grid, double walkway_m, const std::optional<ArmsVector>& arms_rad);

// Every step, platform and drop.
void keep_to_level(FloorGrid& grid, double walkway_m);

}  // namespace hazardctl
