#include "mapping/shortest_paths.hpp"

#include <limits>
#include <queue>
#include <stdexcept>

namespace hazardctl {

Layer<double> cheapest_totals(const Layer<double>& cost, int x, int y) {
  const auto on_grid = [&](Eigen::Index row, Eigen::Index column) {
    return row >= 0 && column >= 0 && row < cost.rows() && column < cost.cols();
  };
  if (!on_grid(x, y)) throw std::out_of_range("the ways' source is off the grid");
  Layer<double> total = Layer<double>::Constant(cost.rows(), cost.cols(), std::numeric_limits<double>::infinity());
  using Reached = std::pair<double, Eigen::Index>;
  std::priority_queue<Reached, std::vector<Reached>, std::greater<>> frontier;
  frontier.emplace(total(x, y) = 0, x * cost.cols() + y);
  while (!frontier.empty()) {
    const auto [so_far, cell] = frontier.top();
    frontier.pop();
    if (so_far > total(cell)) continue;
    for (const auto& [dx, dy] : kGridMoves) {
      const double half_length = std::sqrt(dx * dx + dy * dy) / 2;
      for (const Eigen::Index sign : {1, -1}) {
        const Eigen::Index row = cell / cost.cols() + sign * dx;
        const Eigen::Index column = cell % cost.cols() + sign * dy;
        if (!on_grid(row, column)) continue;
        const double through = so_far + half_length * (cost(cell) + cost(row, column));
        if (through < total(row, column)) frontier.emplace(total(row, column) = through, row * cost.cols() + column);
      }
    }
  }
  return total;
}

}  // namespace hazardctl
