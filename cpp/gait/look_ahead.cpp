#include "gait/look_ahead.hpp"

#include "robot/kinematics.hpp"

namespace hazardctl {
namespace {

constexpr double kUnseenCost = 0.5;  // Small, since the camera will have seen it by the time the robot gets there.
constexpr int kSwingStartCells = 7;  // The swing foot comes from about this far behind the stance foot.
constexpr int kSwingEndCells = 3;    // The last of its way is the foothold's own cost.
constexpr float kExposureCost = 20, kDoubtCost = 8;
constexpr int kPushReachCells = 20;  // A push can send a foot anywhere within this.
constexpr int kSoleReachCells = 7;
constexpr float kUnreachable = 1e9F;

using Row = Eigen::Array<float, 1, Eigen::Dynamic>;

// The share of the cells round each one that is marked, counting near ones most.
Layer<float> share_nearby(Layer<float> marked, int reach_cells) {
  for (int axis = 0; axis < 2; ++axis) {
    Layer<float> sum = marked;
    for (int shift = 1; shift < reach_cells && shift < marked.rows(); ++shift) {
      const Eigen::Index kept = marked.rows() - shift;
      const float weight = 1 - static_cast<float>(shift) / static_cast<float>(reach_cells);
      sum.topRows(kept) += weight * marked.bottomRows(kept);
      sum.bottomRows(kept) += weight * marked.topRows(kept);
    }
    marked = sum.transpose() / static_cast<float>(reach_cells);
  }
  return marked;
}

}  // namespace

LookAhead::LookAhead(const FloorGrid& grid, const FloorField& field, double centre_y_m, double width_m,
                     double speed_mps)
    : centre_y_m_(centre_y_m), half_width_m_(width_m / 2) {
  const int nx = field.cells_x();
  const int ny = field.cells_y();
  // Rows past the grid's end are free, so that leaving through it costs nothing more.
  Layer<float> landing = Layer<float>::Zero(nx + kMaxStepCells, ny);
  Layer<float> passing = landing;
  Layer<float> marked(nx, ny);
  for (int x = 0; x < nx; ++x) {
    for (int y = 0; y < ny; ++y) {
      const Vec2 centre_m = Vec2(x, y) * kCellM;
      const FloorSample sole = field.under_sole(centre_m, Vec2::UnitX());
      landing(x, y) = static_cast<float>(foothold_cost(field, sole, centre_m, Vec2::UnitX()) + lane_cost(centre_m.y()) +
                                         (sole.seen_clearance_m < 0 ? kUnseenCost : 0));
      marked(x, y) = sole.clearance_m < 0 ? 1 : 0;
      passing(x, y) = static_cast<float>(lift_cost((sole.barrier_m - sole.ground_m + kLiftMarginM) / 0.75));
    }
  }

  const Layer<float> exposure =
      kExposureCost * share_nearby(marked, kPushReachCells) +
      kDoubtCost * share_nearby((grid.surface == std::uint8_t{kDoubtful}).cast<float>(), kSoleReachCells);
  std::array<Layer<float>, 2> onward = {landing, landing};  // Landing on a cell, and all that follows.
  for (auto& entries : entries_) entries.resize(nx, ny);
  const Vec2 wanted_m(speed_mps * kStepDurationS, kStepWidthM);
  Row swing(ny);
  Row arrive(ny);
  Row best(ny);
  Eigen::Array<unsigned, 1, Eigen::Dynamic> choice(ny);
  for (int x = nx - 1; x >= 0; --x) {
    for (const int stance : {kLeft, kRight}) {
      const int across = stance == kLeft ? -1 : 1;
      const int swing_start = std::max(0, x - kSwingStartCells);
      swing = passing.middleRows(swing_start, std::max(1, x - kSwingEndCells - swing_start + 1)).colwise().maxCoeff();
      best.setConstant(kUnreachable);
      choice.setZero();
      for (int dx = 1; dx <= kMaxStepCells; ++dx) {
        swing = swing.max(passing.row(std::max(0, x + dx - kSwingEndCells)));
        arrive = swing + onward[1 - stance].row(x + dx);
        for (int dy = kMinWidthCells; dy <= kMaxWidthCells; ++dy) {
          const auto stride = static_cast<float>(stride_cost(Vec2(dx, dy) * kCellM, wanted_m));
          const int shift = across * dy;
          const auto code = static_cast<unsigned>(dx * 256 + dy);
          for (int y = std::max(0, -shift); y < std::min(ny, ny - shift); ++y) {
            const float cost = stride + arrive[y + shift];
            const unsigned better = -static_cast<unsigned>(cost < best[y]);  // A mask, so that the loop vectorises.
            choice[y] = (code & better) | (choice[y] & ~better);
            best[y] = std::min(cost, best[y]);
          }
        }
      }
      best += exposure.row(x);
      onward[stance].row(x) += best;
      for (int y = 0; y < ny; ++y) {
        entries_[stance](x, y) = {best[y], static_cast<std::int8_t>(choice[y] / 256),
                                  static_cast<std::int8_t>(across * static_cast<int>(choice[y] % 256))};
      }
    }
  }
}

const LookAhead::Entry& LookAhead::at(int stance_side, const Vec2& stance_m) const {
  const Layer<Entry>& entries = entries_[stance_side];
  const auto nearest = [](double position_m, Eigen::Index cells) {
    return std::clamp(static_cast<Eigen::Index>(std::floor(position_m / kCellM + 0.5)), Eigen::Index{0}, cells - 1);
  };
  return entries(nearest(stance_m.x(), entries.rows()), nearest(stance_m.y(), entries.cols()));
}

double LookAhead::lane_cost(double y_m) const {
  const double offset_m = std::abs(y_m - centre_y_m_);
  return 2.4 * square(offset_m) + 80 * square(std::max(0.0, offset_m - (half_width_m_ - 0.4))) +
         (offset_m > half_width_m_ + 0.1 ? kHazardCost : 0);
}

}  // namespace hazardctl
