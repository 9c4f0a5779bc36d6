// The cheapest way down a corridor from every place that a foot can stand, by dynamic programming.
#pragma once

#include <array>
#include <optional>

#include "gait/step_costs.hpp"

namespace hazardctl {

// The corridor runs along the grid's x axis, and the feet point along it.
class LookAhead {
 public:
  struct Entry {
    float cost = 0;  // Of all the steps that remain.
    std::int8_t next_x_cells = 0;
    std::int8_t next_y_cells = 0;

    Vec2 next_step_m() const { return Vec2(next_x_cells, next_y_cells) * kCellM; }
  };

  LookAhead() = default;
  // With `end_x_m`, it is a pilot's short way among furniture: it ends on the centre line, and leaves room for the
  // body.
  LookAhead(const FloorGrid& grid, const FloorField& field, double centre_y_m, double width_m, double speed_mps,
            std::optional<double> end_x_m = std::nullopt);

  bool empty() const { return entries_[0][0].size() == 0; }

  // For a foot that has come to `stance_m` by a step of `length_m`.
  const Entry& at(int stance_side, const Vec2& stance_m, double length_m) const;
  bool leads_on(int stance_side, Vec2 stance_m, double length_m) const;  // For a few safe steps, at least.

  // What each step costs for being where it is would favour few, long steps. This charges it by the metre instead.
  double haste_cost(const Vec2& landing_m, double length_m) const;

  // Between drops there is no room to step out after a push, so the feet go wide enough not to need it.
  double step_width_m(double x_m) const;

  // Keeps the feet near the middle, and well in from the edges: odometry drifts.
  double lane_cost(double y_m) const;

 private:
  double extra_steps(double length_m) const;

  std::array<std::array<Layer<Entry>, 2>, 2> entries_;  // By stance side, then by whether the last step was long.
  Layer<float> place_costs_;
  double wanted_length_m_ = 1;
  Eigen::ArrayXd step_widths_m_;
  double centre_y_m_ = 0;
  double half_width_m_ = 1;
};

}  // namespace hazardctl
