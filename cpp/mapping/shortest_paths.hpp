// The cheapest ways across a grid.
#pragma once

#include "mapping/layer.hpp"

namespace hazardctl {

// A way goes in sixteen directions: these, and their opposites.
constexpr std::array<std::array<int, 2>, 8> kGridMoves = {
    {{0, 1}, {1, 0}, {1, 1}, {1, -1}, {1, 2}, {1, -2}, {2, 1}, {2, -1}}};

// The cost of reaching each cell from (x, y). `cost` is that of going one cell's length, at each cell, and is positive.
// Throws std::out_of_range for a source that is off the grid.
Layer<double> cheapest_totals(const Layer<double>& cost, int x, int y);

}  // namespace hazardctl
