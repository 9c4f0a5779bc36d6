#include "gait/look_ahead.hpp"

#include "mapping/keep_out.hpp"
#include "robot/kinematics.hpp"

namespace hazardctl {
namespace {

// Small, since the camera will have seen it by the time the robot gets there. Beside a drop it is likely more drop.
constexpr double kUnseenInOpenCost = 0.5, kUnseenByEdgeCost = 15;
constexpr int kSwingStartCells = 7;  // The swing foot comes from about this far behind the stance foot.
constexpr int kSwingEndCells = 3;    // The last of its way is the foothold's own cost.
constexpr float kExposureCost = 20, kDoubtCost = 8, kMaxPlaceCost = 4;
constexpr int kPushReachCells = 20;  // A push can send a foot anywhere within this.
constexpr int kSoleReachCells = 7;
constexpr double kBracedWidthM = 0.29;
constexpr float kArmRoomM = 0.42F, kArmBrushesM = 0.24F, kShinRoomM = 0.22F, kShinHighM = 0.14F, kCrampCost = 900;
constexpr double kEndsAsideCost = 250, kEndsBeyondCost = 10;
constexpr float kUnreachable = 1e9F;

using Row = Eigen::Array<float, 1, Eigen::Dynamic>;

Eigen::Index nearest(double position_m, Eigen::Index cells) {
  return std::clamp(static_cast<Eigen::Index>(std::floor(position_m / kCellM + 0.5)), Eigen::Index{0}, cells - 1);
}

// The share of the cells round each one that is marked, counting near ones most.
Layer<float> share_nearby(const Layer<float>& marked, int reach_cells) {
  const auto reach = static_cast<float>(reach_cells);
  const auto add = [&](const auto& sum, const auto& other, int shift) {
    return sum + (1 - static_cast<float>(shift) / reach) * other;
  };
  return spread(marked, reach_cells - 1, add) / (reach * reach);
}

// What it costs for a foot to stand so near to something that an arm, or a shin, might brush it.
Layer<float> cramp_costs(const FloorGrid& grid) {
  const Layer<float> to_tall_m = distance_to_m(hazards_over(grid, kTallM), static_cast<int>(kArmRoomM / kCellM));
  const Layer<float> to_high_m = distance_to_m(hazards_over(grid, kShinHighM), static_cast<int>(kShinRoomM / kCellM));
  return kCrampCost * ((kArmRoomM - to_tall_m).max(kShinRoomM - to_high_m).max(0.0F).square() +
                       (kArmBrushesM - to_tall_m).max(0.0F));
}

// For each cell of a row, the cheapest step found so far.
struct Choices {
  explicit Choices(int cells) : cost(Row::Constant(cells, kUnreachable)), move(Row::Zero(cells)) {}

  // For the cells from `first` on.
  void offer(const Row& costs, int first, int count, int offered_move) {
    auto least = cost.segment(first, count);
    auto chosen = move.segment(first, count);
    // One where the offer is better and else zero, with no branch, so that it vectorises.
    chosen += ((least - costs.head(count)) * 1e12F).max(0.0F).min(1.0F) * (static_cast<float>(offered_move) - chosen);
    least = least.cwiseMin(costs.head(count));
  }

  Row cost;
  Row move;  // In cells.
};

// A step's length and its width are chosen in turn, which costs their sum and not their product. `by_lane` holds the
// best length for landing in each lane. Exposure is the body's, halfway between the feet.
Choices choose_width(const Choices& by_lane, const Layer<float>& ground_m, const Layer<float>& exposure, int x,
                     int across, double wanted_m) {
  const auto lanes = static_cast<int>(ground_m.cols());
  Row landing_m(lanes);
  for (int y = 0; y < lanes; ++y) landing_m[y] = ground_m(x + static_cast<int>(by_lane.move[y]), y);
  Choices best(lanes);
  Row costs(lanes);
  const Row splay_m = by_lane.move * static_cast<float>(kCellM) - static_cast<float>(kMaxSplayM);
  for (int width = kMinWidthCells; width <= kMaxWidthCells; ++width) {
    const auto stride = static_cast<float>(width_cost(width * kCellM, wanted_m));
    const int shift = across * width;
    const int first = std::max(0, -shift);
    const int count = lanes - width;
    if (count <= 0) break;
    costs.head(count) = stride +
                        static_cast<float>(kSplayCostPerM) *
                            (splay_m.segment(first + shift, count) + static_cast<float>(width * kCellM)).max(0.0F) +
                        by_lane.cost.segment(first + shift, count) + exposure.row(x).segment(first + shift / 2, count) +
                        rise_costs(landing_m.segment(first + shift, count) - ground_m.row(x).segment(first, count), 0);
    best.offer(costs, first, count, shift);
  }
  return best;
}

}  // namespace

LookAhead::LookAhead(const FloorGrid& grid, const FloorField& field, double centre_y_m, double width_m,
                     double speed_mps, std::optional<double> end_x_m)
    : wanted_length_m_(speed_mps * kStepDurationS), centre_y_m_(centre_y_m), half_width_m_(width_m / 2) {
  const int nx = field.cells_x();
  const int ny = field.cells_y();
  // Rows past the grid's end are free, so that leaving through it costs nothing more.
  Layer<float> landing = Layer<float>::Zero(nx + kMaxStepCells, ny);
  Layer<float> passing = landing;
  Layer<float> ground_m = landing;
  Layer<float> marked(nx, ny);
  for (int x = 0; x < nx; ++x) {
    for (int y = 0; y < ny; ++y) {
      // Kept just inside the grid, beyond which there is no height.
      const Vec2 centre_m = Vec2(std::min(x, nx - 5), std::min(y, ny - 2)) * kCellM;
      const SoleSample sole = field.under_sole(centre_m, Vec2::UnitX());
      const double unseen = sole.clearance_m < 0.15 ? kUnseenByEdgeCost : kUnseenInOpenCost;
      landing(x, y) = static_cast<float>(foothold_cost(field, sole, centre_m, Vec2::UnitX()) + lane_cost(centre_m.y()) +
                                         (sole.seen_clearance_m < 0 ? unseen : 0));
      marked(x, y) = sole.clearance_m < 0 ? 1 : 0;
      ground_m(x, y) = static_cast<float>(sole.ground_m);
      // A riser is no barrier: the arc follows the ground.
      const bool by_hazard = sole.hazard_clearance_m < 0.12;
      if (by_hazard)
        passing(x, y) = static_cast<float>(lift_cost((sole.barrier_m - sole.ground_m + kLiftMarginM) / 0.75));
    }
  }
  ground_m.bottomRows(kMaxStepCells).rowwise() = ground_m.row(nx - 1);

  // Only the choice of lane counts: where a whole row is exposed, longer steps would be no safer.
  Layer<float> exposure = kExposureCost * share_nearby(marked, kPushReachCells);
  exposure.colwise() -= exposure.rowwise().minCoeff().eval();
  Layer<float> standing =
      kDoubtCost * share_nearby((grid.surface == std::uint8_t{kDoubtful}).cast<float>(), kSoleReachCells);
  place_costs_ = exposure;
  if (end_x_m) {
    const Layer<float> cramp = cramp_costs(grid);
    standing += cramp;
    place_costs_ += cramp;
  }
  for (int y = 0; y < ny; ++y) place_costs_.col(y) += static_cast<float>(lane_cost(y * kCellM));
  place_costs_ = place_costs_.min(kMaxPlaceCost);

  const Layer<float> drops = share_nearby((grid.surface == std::uint8_t{kDrop}).cast<float>(), kPushReachCells);
  step_widths_m_ =
      kStepWidthM + (kBracedWidthM - kStepWidthM) * (8 * drops.rowwise().mean().cast<double>() - 1.6).max(0.0).min(1.0);

  // Landing on a cell, and all that follows; indexed as the entries are.
  std::array<std::array<Layer<float>, 2>, 2> onward = {{{landing, landing}, {landing, landing}}};
  for (auto& by_length : entries_) by_length.fill(Layer<Entry>(nx, ny));
  const auto settle = [&](int x, int stance, int after_long, const Choices& by_lane) {
    const Choices best = choose_width(by_lane, ground_m, exposure, x, stance == kLeft ? -1 : 1, step_widths_m_[x]);
    for (int y = 0; y < ny; ++y) {
      const auto shift = static_cast<std::int8_t>(best.move[y]);
      const float cost = best.cost[y] + standing(x, y);
      entries_[stance][after_long](x, y) = {cost, static_cast<std::int8_t>(by_lane.move[y + shift]), shift};
      const double beyond_m = end_x_m ? x * kCellM - *end_x_m : -1;
      const double aside_m = y * kCellM - centre_y_m - side_sign(stance) * kStepWidthM / 2;
      const auto last = static_cast<float>(kEndsAsideCost * square(aside_m) + kEndsBeyondCost * beyond_m);
      onward[stance][after_long](x, y) += beyond_m > kCellM ? standing(x, y) + last : cost;
    }
  };
  Row swing(ny);
  Row costs(ny);
  for (int x = nx - 1; x >= 0; --x) {
    for (const int stance : {kLeft, kRight}) {
      const int swing_start = std::max(0, x - kSwingStartCells);
      swing = passing.middleRows(swing_start, std::max(1, x - kSwingEndCells - swing_start + 1)).colwise().maxCoeff();
      Choices by_lane(ny);
      for (int length = 1; length <= kMaxStepCells; ++length) {
        swing = swing.max(passing.row(std::max(0, x + length - kSwingEndCells)));
        const double length_m = length * kCellM;
        const double lunge = end_x_m ? kLungeCostPerM * lunge_m(length_m) : 0;
        const auto stride = static_cast<float>(length_cost(length_m, wanted_length_m_) + lunge);
        const Layer<float>& arrive = onward[1 - stance][length >= kLongStepCells ? 1 : 0];
        costs = stride + swing +
                static_cast<float>(extra_steps(length_m)) * place_costs_.row(std::min(x + length, nx - 1)) +
                arrive.row(x + length) + rise_costs(ground_m.row(x + length) - ground_m.row(x), length_m);
        by_lane.offer(costs, 0, ny, length);
        if (length == kShortStepCells) settle(x, stance, 1, by_lane);
      }
      settle(x, stance, 0, by_lane);
    }
  }
}

const LookAhead::Entry& LookAhead::at(int stance_side, const Vec2& stance_m, double length_m) const {
  const Layer<Entry>& entries = entries_[stance_side][length_m > (kLongStepCells - 0.5) * kCellM ? 1 : 0];
  return entries(nearest(stance_m.x(), entries.rows()), nearest(stance_m.y(), entries.cols()));
}

bool LookAhead::leads_on(int stance_side, Vec2 stance_m, double length_m) const {
  const Entry* entry = &at(stance_side, stance_m, length_m);
  for (int step = 0; step < 3; ++step) {
    stance_side = 1 - stance_side;
    stance_m += entry->next_step_m();
    const Entry& next = at(stance_side, stance_m, entry->next_step_m().x());
    if (entry->cost - next.cost >= kHazardCost / 2) return false;
    entry = &next;
  }
  return true;
}

double LookAhead::extra_steps(double length_m) const { return std::clamp(length_m / wanted_length_m_ - 1, 0.0, 1.0); }

double LookAhead::haste_cost(const Vec2& landing_m, double length_m) const {
  return extra_steps(length_m) *
         place_costs_(nearest(landing_m.x(), place_costs_.rows()), nearest(landing_m.y(), place_costs_.cols()));
}

double LookAhead::step_width_m(double x_m) const { return step_widths_m_[nearest(x_m, step_widths_m_.size())]; }

double LookAhead::lane_cost(double y_m) const {
  const double offset_m = std::abs(y_m - centre_y_m_);
  return 2.4 * square(offset_m) + 80 * square(std::max(0.0, offset_m - (half_width_m_ - 0.4))) +
         (offset_m > half_width_m_ + 0.1 ? kHazardCost : 0);
}

}  // namespace hazardctl
